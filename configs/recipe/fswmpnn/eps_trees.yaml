# @package _global_
recipe: the settings of Table 2, which has no FSW row
model: {init: tu}
combine: linear_combination
