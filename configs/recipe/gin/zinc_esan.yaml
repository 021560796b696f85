# @package _global_
recipe: Table 5
presets:
  ds: {readout: sum, jumping: cat, input: true}
  dss: {readout: mean, jumping: null, input: false}
model:
  width: 64
  depth: 4
  edge_features: per_layer
  train_eps: true
  readout: ${presets.${esan.architecture}.readout}
  jumping_knowledge: ${presets.${esan.architecture}.jumping}
  jumping_input: ${presets.${esan.architecture}.input}
