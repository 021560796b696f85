title: "Node classification on heterophilous graphs: test score (%)"
scale: shortened to 2 layers of width 32, and to 50 epochs on 3 splits, or on tolokers 15 epochs on 1
settings:
  dataset: heterophilous
  recipe: none
  model.depth: 2
  model.width: 32
  protocol.folds: 3
  trainer.max_epochs: 50
search: {optimizer.lr: [0.01, 0.03]}
rows:
  GCN: {model: gcn, model.layer: gcn_linear}
  GraphSAGE: {model: graphsage}
  Sort: {model: sortmpnn}
  FSW: {model: fswmpnn}
columns:
  "minesweeper, AUROC": {dataset.name: minesweeper}
  "chameleon, accuracy": {dataset.name: chameleon_filtered}
  "squirrel, accuracy": {dataset.name: squirrel_filtered}
  "tolokers, AUROC": {dataset.name: tolokers, protocol.folds: 1, trainer.max_epochs: 15}
published:
  GCN: {"minesweeper, AUROC": {mean: 97.86, std: 0.24, runs: 3}, "chameleon, accuracy": [46.29, 3.40], "squirrel, accuracy": [45.01, 1.63]}
  GraphSAGE: {"minesweeper, AUROC": {mean: 97.77, runs: 3}, "chameleon, accuracy": 44.81, "squirrel, accuracy": 40.78, "tolokers, AUROC": 82.43}
published_runs: 10
baseline: GCN
percent: true
digits: 2
notes:
  - Each split chooses the epoch and the learning rate, of two, on its validation nodes. Chameleon and squirrel are the filtered sets.
  - GCN adds a linear map of each layer's input to its convolution, so that every row keeps a node's own state apart from its neighbours'.
  - The published scores are of tuned networks, up to 12 layers deep and trained for up to 2,000 epochs (Luo, Shi and Wu 2024). That on tolokers is quoted second-hand.
