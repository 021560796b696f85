# @package _global_
# The paper quotes its baselines and gives no settings for them. These are not tuned.
recipe: a baseline of Table 3, after Xu et al. (2019), with one setting for all datasets
model: {depth: 4, width: 32, norm: batch, jumping_knowledge: cat, jumping_input: true, head_layers: 2}
protocol: {name: xu}
optimizer: {name: adam, lr: 0.01}
schedule: {name: step, every: 50, factor: 0.5, until: 500}
batch_size: 64
