# @package _global_
defaults: [tu, _self_]
dataset: {name: PTC_MR, mask_unseen: false}  # as in the paper
