# @package _global_
model:
  name: gcn
  layer: ${oc.select:presets.gcn_layer,gcn}  # recipe=gcn_plus has a convolution of its own
  activation: relu
