# @package _global_
recipe: Table 3
model: {depth: 3, width: 16, head_layers: 1, dropout: 0.2, init: tu}
aggregation: {bias: true, reduce: sum, mix: vector, add_sum: true, clamp: true}
combine: linear_combination
protocol: {name: xu}
optimizer: {name: adam, lr: 0.01, weight_decay: 0}
batch_size: 32
