# @package _global_
dataset: {source: peptides}
model: {width: 128, depth: 4, norm: batch, residual: true, head_layers: 3, head_activation: gelu, head_dropout: true}
schedule: {name: cosine, from_zero: true}
trainer: {max_epochs: 250, gradient_clip_val: 1.0}
batch_size: 200
