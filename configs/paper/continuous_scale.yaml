# A follow-up to continuous.yaml, chosen after its results were known. It differs in model.residual_first alone.
title: "Large features, kept from the readout: test accuracy (%) at 30,000 parameters"
settings:
  recipe: common
  dataset.scale_features: false
  dataset.mask_unseen: false
  model.sum_norm: false
  schedule.from_zero: true
  model.budget: 30000
  model.depth: 3
  model.edge_features: null
  model.residual_first: false
  protocol: nested
  protocol.folds: 5
  trainer.max_epochs: 40
  batch_size: 64
search: {optimizer.lr: [0.002, 0.006]}
rows:
  GIN: {model: gin}
  Sort: {model: sortmpnn}
columns:
  Fingerprint: {dataset: tu, dataset.name: Fingerprint, dataset.attributes: true}
  COIL-DEL: {dataset: tu, dataset.name: COIL-DEL, dataset.attributes: true}
baseline: GIN
percent: true
digits: 1
notes:
  - These are the two sets of the study continuous whose nodes hold pixel coordinates. Here the first layer has no residual, so they reach the readout only through a batch norm.
