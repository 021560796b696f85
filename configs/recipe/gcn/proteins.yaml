# @package _global_
defaults: [/recipe/_tu_baseline]
