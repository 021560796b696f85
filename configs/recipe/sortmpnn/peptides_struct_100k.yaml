# @package _global_
defaults: [/recipe/sortmpnn/peptides_struct_released, _self_]
recipe: Table 6, 100K parameters
model: {width: 70}
