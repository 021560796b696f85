# @package _global_
combine: linear_combination
