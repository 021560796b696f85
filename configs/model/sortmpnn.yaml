# @package _global_
defaults: [mpnn, _self_]
model: {name: sortmpnn}
