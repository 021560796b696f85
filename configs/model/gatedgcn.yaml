# @package _global_
model: {name: gatedgcn, layer: gatedgcn, activation: relu, norm: batch, residual: true, edge_features: shared}
