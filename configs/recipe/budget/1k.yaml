# @package _global_
# For sortmpnn, adaptmpnn and gcn on either peptides set.
defaults:
  - _${model}_${dataset}
  - _self_
recipe: Table 6, 1K parameters
presets: {sortmpnn: 3, adaptmpnn: 5, gcn: 5}
model:
  width: ${presets.${model.name}}
encoding: {width: 2}
