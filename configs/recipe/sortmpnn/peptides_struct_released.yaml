# @package _global_
recipe: Table 6, and the authors' released configuration for Table 4
model: {depth: 4, width: 165, init: lrgb}
aggregation: {bias: true, collapse: vector}
optimizer: {lr: 0.005, weight_decay: 0.01}
schedule: {name: step, every: 20, factor: 0.1, until: 220}
