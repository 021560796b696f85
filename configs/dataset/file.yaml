# @package _global_
# Your own file, by dataset.path and dataset.targets. Small data get 60 epochs, and large data as few as 15.
defaults: [_practical, _self_]
dataset: {source: file, repeats: group, scale_features: true}
schedule: {warmup: 0, graph_budget: 70000}
trainer: {max_epochs: 60}
