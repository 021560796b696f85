# @package _global_
recipe: Table 2
model: {init: tu}
combine: linear_combination
aggregation: {bias: true, collapse: matrix}
