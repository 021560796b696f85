# @package _global_
# Any dataset of the TU collection, by dataset.name.
dataset: {source: tu, mask_unseen: true}
model: {head_layers: 2}
protocol: {name: nested, split_seed: 0}
trainer: {max_epochs: 500}
batch_size: 64
