# @package _global_
defaults: [/recipe/adaptmpnn/peptides_struct]
