# @package _global_
defaults: [_dense, _self_]
model: {name: lgnn, layer: lgnn}
