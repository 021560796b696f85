# @package _global_
# recipe=none runs a pair on the defaults of its model and dataset.
recipe: null
