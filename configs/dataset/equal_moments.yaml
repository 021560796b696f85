# @package _global_
defaults: [_separation, _self_]
dataset: {source: equal_moments, size: 8, outliers: false, pairs: 100}
model: {width: 100, depth: 0}
trainer: {max_epochs: 25}
