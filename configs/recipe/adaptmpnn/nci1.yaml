# @package _global_
recipe: Table 3
model: {depth: 5, width: 32, head_layers: 2, dropout: 0.2, init: tu}
aggregation: {bias: true, reduce: sum, mix: vector, add_sum: true, clamp: true}
combine: ltsum
protocol: {name: xu}
optimizer: {lr: 0.001, weight_decay: 0.1}
batch_size: 64
