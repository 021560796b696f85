# @package _global_
recipe: Table 2
model: {plain_last: true}
