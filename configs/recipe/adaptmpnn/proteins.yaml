# @package _global_
recipe: Table 3
model: {depth: 2, width: 64, head_layers: 1, dropout: 0, init: tu}
aggregation: {bias: true, reduce: sum, mix: vector, add_sum: false, clamp: false}
combine: linear_combination
protocol: {name: xu}
optimizer: {lr: 5.0e-5, weight_decay: 0.1}
batch_size: 64
