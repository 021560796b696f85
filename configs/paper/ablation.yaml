title: "The variants of Appendix G.2 on ESOL at 20,000 parameters: test RMSE"
settings:
  dataset: ogb
  dataset.name: ogbg-molesol
  recipe: common
  dataset.scale_features: false
  dataset.mask_unseen: false
  model.sum_norm: false
  schedule.from_zero: true
  model.budget: 20000
  model.residual: false  # concat widens each layer, so no cell has a residual
  aggregation.bias: true
  trainer.max_epochs: 20
rows:
  Sort:
    model: sortmpnn
    blank_method: [learnable, zero, iterative]
    aggregation.collapse: [matrix, vector]
  Sort, no bias:
    model: sortmpnn
    aggregation.bias: false
    aggregation.collapse: matrix
    blank_method: [learnable, zero, iterative]
  Adapt:
    model: adaptmpnn
    aggregation.add_sum: [false, true]
    aggregation.clamp: [true, false]
  Adapt, no bias: {model: adaptmpnn, aggregation: {add_sum: false, clamp: true, bias: false}}
  Adapt, t on a line: {model: adaptmpnn, aggregation: {add_sum: false, clamp: true, t_init: linspace}}
  Adapt, summed ReLUs: {model: adaptmpnn, aggregation: {add_sum: false, clamp: true, reduce: sum}}
  Adapt, vector mix: {model: adaptmpnn, aggregation: {add_sum: false, clamp: true, mix: vector}}
columns:
  combine: [concat_project, ltsum, linear_combination, concat]
seeds: [0, 1, 2]
baseline: Sort blank_method=learnable collapse=matrix
digits: 3
quick: {combine: concat_project}  # one column's runs fill the table
notes:
  - OGB's scaffold split, whose test set has 113 molecules. Every cell trains for 20 epochs on untuned settings.
