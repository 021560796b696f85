# @package _global_
# For labels on nodes: each column of the data's masks is a fold. protocol.folds takes the first few.
protocol: {name: masks}
