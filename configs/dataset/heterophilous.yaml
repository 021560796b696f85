# @package _global_
# A node classification set of Platonov et al. (2023), by dataset.name, on its ten splits. An epoch is one step.
defaults: [_practical, _self_]
dataset: {source: heterophilous}
model: {dropout: 0.2, sum_norm: false, head_layers: 1, edge_features: null}
optimizer: {lr: 0.01}
protocol: {name: masks, patience: 100}
trainer: {max_epochs: 500}
