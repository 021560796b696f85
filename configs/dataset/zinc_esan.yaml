# @package _global_
dataset: {source: zinc}
esan: {policy: ego, architecture: ds}
model:
  width: 45
  depth: 5
  edge_features: per_layer
  embedding_init: normal
  norm: batch
  activation: relu
  head_layers: 2
  head_ratio: 2
optimizer: {name: adam}
schedule: {name: plateau, factor: 0.5, patience: 20, stop_below: 1.0e-5}
protocol: {select: last}
trainer: {max_epochs: 400}
batch_size: 128
