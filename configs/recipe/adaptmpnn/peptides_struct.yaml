# @package _global_
recipe: Table 4
model: {depth: 6, width: 220, init: lrgb}
aggregation: {bias: false, reduce: sum, mix: vector, add_sum: true, clamp: true}
combine: linear_combination
optimizer: {lr: 0.001, weight_decay: 0.1}
schedule: {name: step, every: 20, factor: 0.1, until: 220}
