# @package _global_
# For sortmpnn, adaptmpnn and gcn on either peptides set.
defaults:
  - _${model}_${dataset}
  - _self_
recipe: Table 6, 50K parameters
presets: {sortmpnn: 48, adaptmpnn: 65, gcn: 68}
model:
  width: ${presets.${model.name}}
encoding: {width: 16}
