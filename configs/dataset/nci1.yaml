# @package _global_
defaults: [tu, _self_]
dataset: {name: NCI1}
