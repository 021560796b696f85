# @package _global_
model: {name: graphsage, layer: graphsage, activation: relu}
