# @package _global_
# GCN+ on peptides-func (Luo et al. 2025, published AP 0.7261). With model=gcn it is their network, of 507,351
# parameters. Any other model or aggregation takes the same settings, and has another size: add model.budget=500000.
recipe: GCN+ for peptides-func, after Luo et al. (2025)
presets: {gcn_layer: gcn_plus}
encoding: {kind: rwse, size: 32, width: 28}
model:
  depth: 3
  width: 275
  init: scaled
  edge_features: shared
  norm: batch
  activation: gelu
  dropout: 0.2
  residual: false
  residual_first: false
  readout: mean
  head_layers: 4
  head_activation: gelu
  head_dropout: true
optimizer: {name: adamw, lr: 0.001, weight_decay: 0}
schedule: {name: cosine, warmup: 5, from_zero: false, stop_below: 0}
trainer: {max_epochs: 300, gradient_clip_val: 1.0}
batch_size: 16
