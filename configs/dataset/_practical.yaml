# @package _global_
# Defaults for data that nobody has tuned for. The paper's bare layer, with no norm and no bonds, does poorly there.
dataset: {standardise: true, mask_unseen: true}
model:
  width: 64
  depth: 3
  embed: true
  edge_features: direct
  init: scaled
  readout_init: sum
  norm: batch
  activation: relu
  residual: true
  residual_first: true
  sum_norm: true
  head_layers: 2
optimizer: {lr: 0.002, weight_decay: 0.01}
schedule: {name: cosine, warmup: 2}
protocol: {patience: 30}
trainer: {max_epochs: 100, gradient_clip_val: 5.0}
batch_size: 32
