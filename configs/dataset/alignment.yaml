# @package _global_
dataset:
  source: alignment
  family: erdos_renyi
  nodes: 50
  density: 0.2
  noise: 0.05
  train_pairs: 20000
  val_pairs: 1000
  test_pairs: 1000
optimizer: {name: adam}
schedule: {name: plateau, factor: 0.5, patience: 3}
trainer: {max_epochs: 100}
batch_size: 256
