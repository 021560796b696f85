# A follow-up to table3.yaml, chosen after its results were known. The paper searched rates from 1e-4 to 1e-2.
title: "AdaptMPNN on PROTEINS at other rates: accuracy (%)"
settings: {model: adaptmpnn, dataset: proteins, trainer.max_epochs: 100}
rows:
  Released rate 5e-5: {}
  Rate 5e-4: {optimizer.lr: 5.0e-4}
  Rate 5e-3: {optimizer.lr: 5.0e-3}
columns:
  Without the sum: {}
  With the sum: {aggregation.add_sum: true}
percent: true
digits: 2
scale: 100 of 500 epochs
notes:
  - The rate is constant and the score is that of the best epoch, so Table 3's 500 epochs could only raise a cell.
  - Like Table 3, this has no test set. The best of these cells is chosen on the very score that it reports.
