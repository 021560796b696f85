# @package _global_
defaults: [mpnn, _self_]
model: {name: smoothmpnn}
aggregation: {name: smooth_sum}
blank_method: null
