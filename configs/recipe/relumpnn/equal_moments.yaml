# @package _global_
recipe: Figure 7
model: {init: tu}
combine: linear_combination
