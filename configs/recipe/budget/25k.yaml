# @package _global_
# For sortmpnn, adaptmpnn and gcn on either peptides set.
defaults:
  - _${model}_${dataset}
  - _self_
recipe: Table 6, 25K parameters
presets: {sortmpnn: 34, adaptmpnn: 44, gcn: 46}
model:
  width: ${presets.${model.name}}
encoding: {width: 16}
