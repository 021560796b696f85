# @package _global_
# The models of Azizian and Lelarge have their own layers, so a dataset's defaults for the stack do not apply.
model: {norm: null, activation: null, dropout: 0, residual: false, residual_first: false, width: 32, depth: 4}
