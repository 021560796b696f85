# @package _global_
model: {name: gcn, layer: gcn, activation: relu}
