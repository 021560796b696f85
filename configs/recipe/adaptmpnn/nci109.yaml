# @package _global_
recipe: Table 3
model: {depth: 3, width: 64, head_layers: 3, dropout: 0.1, init: tu}
aggregation: {bias: true, reduce: sum, mix: vector, add_sum: true, clamp: false}
combine: linear_combination
protocol: {name: xu}
optimizer: {lr: 0.005, weight_decay: 0.01}
batch_size: 32
