# @package _global_
combine: ltsum
