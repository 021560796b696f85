# @package _global_
# GCN+ on peptides-func (Luo et al. 2025, published AP 0.7261), for model=gcn or any other model or aggregation.
# Its settings are taken second-hand. The activation, the head's depth and the encoding's width were not among them,
# and are those of Table 4's GCN. Other layers have more parameters at this width: add model.budget=500000.
recipe: GCN+ for peptides-func, after Luo et al. (2025)
encoding: {kind: rwse, size: 32, width: 28}
model:
  depth: 3
  width: 275
  init: scaled
  edge_features: null
  norm: batch
  activation: gelu
  dropout: 0.2
  residual: false
  residual_first: false
  readout: mean
  head_layers: 3
  head_activation: gelu
  head_dropout: true
optimizer: {name: adamw, lr: 0.001, weight_decay: 0}
schedule: {name: cosine, warmup: 5, stop_below: 0}
trainer: {max_epochs: 300, gradient_clip_val: 1.0}
batch_size: 16
