# @package _global_
recipe: Table 3
model: {depth: 2, width: 32, head_layers: 2, dropout: 0, init: tu}
aggregation: {bias: true, reduce: sum, mix: vector, add_sum: true, clamp: false}
combine: ltsum
protocol: {name: xu}
optimizer: {lr: 0.001, weight_decay: 0}
batch_size: 32
