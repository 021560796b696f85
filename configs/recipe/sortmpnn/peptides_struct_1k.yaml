# @package _global_
defaults: [/recipe/sortmpnn/peptides_struct_released, _self_]
recipe: Table 6, 1K parameters
model: {width: 3}
encoding: {width: 2}
