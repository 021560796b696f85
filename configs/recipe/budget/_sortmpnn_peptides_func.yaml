# @package _global_
defaults: [/recipe/sortmpnn/peptides_func]
