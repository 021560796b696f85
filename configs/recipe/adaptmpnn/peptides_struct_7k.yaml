# @package _global_
defaults: [/recipe/adaptmpnn/peptides_struct, _self_]
recipe: Table 6, 7K parameters
model: {width: 22}
