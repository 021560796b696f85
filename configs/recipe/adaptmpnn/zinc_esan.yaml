# @package _global_
# The widths are those that were trained: the authors narrow each model until it has at most 100,000 parameters.
recipe: Table 5
presets:
  ds: {lr: 0.005, set_layers: 2, jumping: sum, input: true}
  dss: {lr: 0.01, set_layers: 0, jumping: null, input: false}
model:
  init: esan
  jumping_knowledge: ${presets.${esan.architecture}.jumping}
  jumping_input: ${presets.${esan.architecture}.input}
aggregation: {bias: true, reduce: sum, mix: vector, add_sum: true, clamp: false}
esan:
  set_layers: ${presets.${esan.architecture}.set_layers}
optimizer:
  lr: ${presets.${esan.architecture}.lr}
trainer: {gradient_clip_val: 15}
