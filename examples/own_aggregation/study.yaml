# holder reproduce study.yaml --jobs 4
# The folder configs/ and the modules beside this file are found by themselves.
title: A new aggregation against Sort, Adapt and GIN at 10,000 parameters
settings:
  recipe: common
  model.budget: 10000
  protocol: nested
  protocol.folds: 5
  trainer.max_epochs: 30
rows:
  Deviation: {model: mpnn, aggregation: deviation}
  Sort: {model: sortmpnn}
  Adapt: {model: adaptmpnn}
  GIN: {model: gin}
columns:
  MUTAG: {dataset: mutag}
baseline: Deviation
# To tune every model on the same number of settings, inside each fold:
# search: {trials: 4, optimizer.lr: [0.001, 0.003, 0.01], model.depth: [2, 3, 4]}
