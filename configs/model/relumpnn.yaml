# @package _global_
defaults: [mpnn, _self_]
model: {name: relumpnn}
aggregation: {name: relu_sum}
blank_method: null
