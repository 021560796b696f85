# @package _global_
recipe: Table 3
model: {depth: 5, width: 64, head_layers: 3, dropout: 0, init: tu}
aggregation: {bias: true, collapse: matrix}
blank_method: iterative
combine: ltsum
protocol: {name: xu}
optimizer: {lr: 0.0005, weight_decay: 0}
batch_size: 64
