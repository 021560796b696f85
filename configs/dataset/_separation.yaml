# @package _global_
# The separation experiments: one pair a batch, in a fixed order.
model: {width: 64, depth: 2}
optimizer: {lr: 0.01}
protocol: {select: last_best}
batch_size: 2
shuffle: false
