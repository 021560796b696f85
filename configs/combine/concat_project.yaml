# @package _global_
combine: concat_project
