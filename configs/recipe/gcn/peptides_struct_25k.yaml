# @package _global_
defaults: [/recipe/gcn/peptides_struct, _self_]
recipe: Table 6, 25K parameters
model: {width: 46}
