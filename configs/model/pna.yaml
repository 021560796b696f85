# @package _global_
# Principal neighbourhood aggregation (Corso et al. 2020), on PyG's PNAConv.
model: {name: pna, layer: pna, activation: relu, norm: batch}
