# @package _global_
defaults: [mpnn, _self_]
model: {name: adaptmpnn}
aggregation: {name: adaptive_relu}
blank_method: null
