# @package _global_
# Your own file, by dataset.path and dataset.targets.
defaults: [_practical, _self_]
dataset: {source: file}
