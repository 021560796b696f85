# @package _global_
defaults: [_practical, _self_]
dataset: {source: zinc, standardise: false}
model: {depth: 4}
protocol: {patience: null}
batch_size: 128
