# @package _global_
model: {name: gine, layer: gine, activation: relu, norm: batch, mlp_norm: batch, edge_features: shared}
