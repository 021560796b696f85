# @package _global_
defaults: [/recipe/fgnn/mutag]
