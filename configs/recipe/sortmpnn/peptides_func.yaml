# @package _global_
recipe: Table 4
model: {depth: 4, width: 165, dropout: 0.05, init: lrgb}
aggregation: {bias: true, collapse: vector}
optimizer: {lr: 0.005, weight_decay: 0.01}
