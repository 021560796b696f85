# @package _global_
defaults: [/recipe/gcn/peptides_struct]
