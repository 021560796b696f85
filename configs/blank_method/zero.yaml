# @package _global_
blank_method: zero
