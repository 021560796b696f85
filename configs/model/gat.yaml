# @package _global_
model: {name: gat, layer: gat, activation: relu, heads: 4}
