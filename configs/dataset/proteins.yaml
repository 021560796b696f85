# @package _global_
defaults: [tu, _self_]
dataset: {name: PROTEINS, mask_unseen: false}  # as in the paper
