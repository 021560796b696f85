# @package _global_
# QM7's atomisation energies (Blum and Reymond 2009; Rupp et al. 2012). Nodes hold the element, and edges come from positions.
defaults: [file, _self_]
dataset: {source: "holder.data.sources.qm7:qm7", node_features: [z], radius: 3.0}
metric: mae
schedule: {graph_budget: null}
trainer: {max_epochs: 30}
