# @package _global_
# The model with the paper's parameter count. For the authors' released one: recipe=sortmpnn/peptides_struct_released.
recipe: Table 4
model: {depth: 6, width: 200, init: lrgb}
aggregation: {bias: false, collapse: matrix}
combine: linear_combination
optimizer: {lr: 0.005, weight_decay: 0.01}
schedule: {name: step, every: 20, factor: 0.1, until: 220}
