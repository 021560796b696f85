# @package _global_
defaults: [_slides, _self_]
model: {name: lgnn, layer: lgnn}
