# @package _global_
defaults: [tu, _self_]
dataset: {name: MUTAG}
