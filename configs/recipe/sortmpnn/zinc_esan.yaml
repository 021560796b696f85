# @package _global_
# The widths are those that were trained: the authors narrow each model until it has at most 100,000 parameters.
recipe: Table 5
presets:
  ds: {width: 50, jumping: sum, input: true}
  dss: {width: 45, jumping: null, input: false}
model:
  init: esan
  width: ${presets.${esan.architecture}.width}
  jumping_knowledge: ${presets.${esan.architecture}.jumping}
  jumping_input: ${presets.${esan.architecture}.input}
aggregation: {bias: true, collapse: matrix, project_blank: false}
optimizer: {lr: 0.01}
trainer: {gradient_clip_val: 15}
