# Later entries win, and the command line wins over all. Every key is described in holder/config/schema.py.
defaults:
  - schema
  - _self_
  - dataset: eps_trees
  - model: sortmpnn
  - optional recipe: ${model}/${dataset}
  - aggregation: null
  - blank_method: null
  - combine: null
  - protocol: null
  - trainer: null
  - logger: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

schedule: {from_zero: false}

hydra:
  output_subdir: null
  job:
    chdir: false
  sweep:
    dir: outputs/multirun/${now:%Y-%m-%d_%H-%M-%S}
