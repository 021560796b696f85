# @package _global_
# For sortmpnn, adaptmpnn and gcn on either peptides set.
defaults:
  - _${model}_${dataset}
  - _self_
recipe: Table 6, 7K parameters
presets: {sortmpnn: 17, adaptmpnn: 22, gcn: 23}
model:
  width: ${presets.${model.name}}
encoding: {width: 16}
