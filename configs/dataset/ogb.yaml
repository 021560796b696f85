# @package _global_
# An OGB graph dataset, by dataset.name, with OGB's split and metric.
defaults: [_practical, _self_]
dataset: {source: ogb}
