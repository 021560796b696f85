# @package _global_
# For sortmpnn, adaptmpnn and gcn on either peptides set.
defaults:
  - _${model}_${dataset}
  - _self_
recipe: Table 6, 100K parameters
presets: {sortmpnn: 70, adaptmpnn: 95, gcn: 100}
model:
  width: ${presets.${model.name}}
encoding: {width: 16}
