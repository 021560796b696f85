# @package _global_
recipe: Table 3
model: {depth: 5, width: 64, head_layers: 3, dropout: 0.1, init: tu}
aggregation: {bias: true, collapse: vector}
blank_method: iterative
combine: ltsum
protocol: {name: xu}
optimizer: {lr: 0.001, weight_decay: 0}
batch_size: 64
