title: "QM7 with edges within 3 Å, at 30,000 parameters: test MAE in kcal/mol"
scale: shortened to 1,420 training molecules and 20 epochs
settings:
  dataset: qm7
  dataset.radius: 3.0
  model.budget: 30000
  model.sum_norm: false  # the search decides
  protocol.fractions: [0.2, 0.05, 0.75]
  trainer.max_epochs: 20
search: {model.head_norm: [false, true]}
rows:
  GINE: {model: gine}
  GINE, sort readout: {model: gine, model.readout: sort}
  Sort, sum readout: {model: sortmpnn, model.readout: sum}
  Sort: {model: sortmpnn}
columns:
  QM7: {}
seeds: [1, 2, 3]
baseline: GINE
digits: 1
notes:
  - A seed draws the split, which all rows share, and the initial weights. GINE ends in a sum.
  - Each run chooses on its validation set the epoch, and whether a batch norm follows the readout. All else is the default.
