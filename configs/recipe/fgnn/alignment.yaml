# @package _global_
# The model of the slides themselves is model.depth=2 model.width=64 model.norm=null.
recipe: Azizian and Lelarge's FGNN of 2023
model: {depth: 4, width: 32, norm: graph}
