# @package _global_
defaults: [_peptides, _self_]
dataset: {name: func}
encoding: {kind: rwse, size: 20, width: 28}
