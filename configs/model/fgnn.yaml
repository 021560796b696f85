# @package _global_
defaults: [_slides, _self_]
model: {name: fgnn, layer: fgnn, norm: graph}
