# @package _global_
combine: concat
