# @package _global_
# GPS (Rampášek et al. 2022), on PyG's GPSConv: GIN beside attention over the whole graph.
model: {name: gps, layer: gps}
