# @package _global_
defaults: [/recipe/sortmpnn/peptides_struct_released]
