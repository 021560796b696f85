# @package _global_
defaults: [_reset, _self_]
aggregation: {name: sum}
