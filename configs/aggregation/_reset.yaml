# @package _global_
# Config files merge, so each aggregation first clears the options of the one that it replaces.
aggregation:
  bias: null
  collapse: null
  project_blank: null
  add_sum: null
  clamp: null
  reduce: null
  mix: null
  mix_bias: null
  t_init: null
  bias_range: null
  activation: null
blank_method: null
