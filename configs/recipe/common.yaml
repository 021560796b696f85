# @package _global_
# A level field: every model gets the same encoder, edge features, norm, residual, head and schedule. It keeps its own
# convolution and readout. Depth, epochs, batch size and positional encoding are the dataset's. Add model.budget.
recipe: common, the same for every model and tuned for none
dataset: {scale_features: true, mask_unseen: true}
presets:
  stack: {norm: batch, activation: relu, residual: true}
  # These three have their own layers, which take no such options.
  mgnn: {norm: null, activation: null, residual: false}
  lgnn: {norm: null, activation: null, residual: false}
  fgnn: {norm: graph, activation: null, residual: false}
model:
  embed: true
  edge_features: direct
  init: scaled
  readout_init: scaled
  norm: ${oc.select:presets.${model.layer}.norm,${presets.stack.norm}}
  activation: ${oc.select:presets.${model.layer}.activation,${presets.stack.activation}}
  residual: ${oc.select:presets.${model.layer}.residual,${presets.stack.residual}}
  residual_first: ${model.residual}
  dropout: 0
  sum_norm: true
  head_layers: 2
  head_activation: relu
  head_dropout: false
optimizer: {name: adamw, lr: 0.001, weight_decay: 0.01}
schedule: {name: cosine, warmup: 2, from_zero: false, stop_below: 0}
trainer: {gradient_clip_val: 5.0}
