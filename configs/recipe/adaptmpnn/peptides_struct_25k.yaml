# @package _global_
defaults: [/recipe/adaptmpnn/peptides_struct, _self_]
recipe: Table 6, 25K parameters
model: {width: 44}
