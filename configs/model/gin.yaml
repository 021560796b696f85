# @package _global_
model: {name: gin, layer: gin, activation: relu, norm: batch, mlp_norm: batch, edge_features: null}
