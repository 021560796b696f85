# @package _global_
defaults: [peptides_struct, _self_]
recipe: Table 6, 100K parameters
model: {width: 95}
