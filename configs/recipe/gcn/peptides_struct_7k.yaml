# @package _global_
defaults: [/recipe/gcn/peptides_struct, _self_]
recipe: Table 6, 7K parameters
model: {width: 23}
