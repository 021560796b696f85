# @package _global_
defaults: [_dense, _self_]
model: {name: fgnn, layer: fgnn, norm: graph}
