# @package _global_
# The baseline that sees no edges: an MLP on each node, then the readout.
model: {name: edge_free, layer: mlp, activation: relu, edge_features: null}
