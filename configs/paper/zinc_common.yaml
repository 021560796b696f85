title: "Plain ZINC at 100,000 parameters under recipe=common, 50 epochs: test MAE"
settings: {dataset: zinc, recipe: common, dataset.scale_features: false, dataset.mask_unseen: false, model.sum_norm: false, schedule.from_zero: true, model.budget: 100000, trainer.max_epochs: 50}
rows:
  GINE: {model: gine}
  SortMPNN: {model: sortmpnn}
  AdaptMPNN: {model: adaptmpnn}
  FSWMPNN: {model: fswmpnn}
columns:
  ZINC: {}
seeds: [0, 1, 2]
baseline: GINE
digits: 3
notes:
  - Every model has the same short schedule of 50 epochs and untuned settings. Published ZINC scores come from
    hundreds of epochs, and cannot be compared with these.
