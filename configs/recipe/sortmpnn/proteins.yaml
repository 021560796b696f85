# @package _global_
recipe: Table 3
model: {depth: 2, width: 64, head_layers: 2, dropout: 0.1, init: tu}
aggregation: {bias: true, collapse: vector}
blank_method: iterative
combine: concat_project
protocol: {name: xu}
optimizer: {lr: 0.01, weight_decay: 0}
batch_size: 64
