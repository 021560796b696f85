# @package _global_
recipe: Table 4
model: {depth: 6, width: 220, dropout: 0.05, init: lrgb}
aggregation: {bias: true, reduce: sum, mix: vector, add_sum: true, clamp: true}
combine: linear_combination
optimizer: {lr: 0.001, weight_decay: 0.01}
