# @package _global_
# The benchmark of Azizian and Lelarge. A GPU gets their recipe of 2023, which would take a CPU core most of a day. A CPU
# gets a budget of minutes. Each by_device gives the GPU's value, then the CPU's.
dataset:
  source: alignment
  family: erdos_renyi
  nodes: 50
  density: 0.2
  noise: 0.05
  train_pairs: ${by_device:${trainer.accelerator},20000,1000}
  val_pairs: ${by_device:${trainer.accelerator},1000,100}
  test_pairs: 1000
optimizer:
  name: adam
  lr: ${by_device:${trainer.accelerator},0.001,0.003}
schedule:
  name: ${by_device:${trainer.accelerator},plateau,step}
  factor: 0.5
  patience: 3
  every: 2
trainer:
  max_epochs: ${by_device:${trainer.accelerator},100,3}
batch_size: ${by_device:${trainer.accelerator},256,4}
scale: ${by_device:${trainer.accelerator},null,${presets.cpu_scale}}
presets:
  cpu_scale: CPU budget, ${trainer.max_epochs} epochs of ${dataset.train_pairs} pairs (published, 100 of 20000)
