# @package _global_
defaults: [tu, _self_]
dataset: {name: NCI109, mask_unseen: false}  # as in the paper
