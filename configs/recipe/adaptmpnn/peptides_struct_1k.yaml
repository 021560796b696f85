# @package _global_
defaults: [/recipe/adaptmpnn/peptides_struct, _self_]
recipe: Table 6, 1K parameters
model: {width: 5}
encoding: {width: 2}
