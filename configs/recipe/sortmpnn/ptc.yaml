# @package _global_
recipe: Table 3
model: {depth: 3, width: 32, head_layers: 3, dropout: 0.2, init: tu}
aggregation: {bias: true, collapse: vector}
blank_method: iterative
combine: linear_combination
protocol: {name: xu}
optimizer: {lr: 0.01, weight_decay: 0}
batch_size: 64
