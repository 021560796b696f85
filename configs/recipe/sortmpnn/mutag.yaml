# @package _global_
recipe: Table 3
model: {depth: 2, width: 32, head_layers: 3, dropout: 0.2, init: tu}
aggregation: {bias: true, collapse: matrix}
blank_method: iterative
combine: concat_project
protocol: {name: xu}
optimizer: {lr: 0.01, weight_decay: 0.01}
batch_size: 64
