# @package _global_
defaults: [_peptides, _self_]
dataset: {name: struct}
encoding: {kind: lappe, size: 10, width: 16}
