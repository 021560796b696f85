# @package _global_
defaults: [/recipe/gcn/peptides_struct, _self_]
recipe: Table 6, 50K parameters
model: {width: 68}
