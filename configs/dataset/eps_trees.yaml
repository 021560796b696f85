# @package _global_
defaults: [_separation, _self_]
dataset: {source: eps_trees, height: 4, pairs: 100}
trainer: {max_epochs: 10}
