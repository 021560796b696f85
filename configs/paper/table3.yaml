title: "Table 3: accuracy (%) on TU datasets"
rows:
  SortMPNN: {model: sortmpnn}
  AdaptMPNN: {model: adaptmpnn}
  GIN: {model: gin}
  GCN: {model: gcn}
  GraphSAGE: {model: graphsage}
optional: [GIN, GCN, GraphSAGE]
columns:
  MUTAG: {dataset: mutag}
  PROTEINS: {dataset: proteins}
  PTC: {dataset: ptc}
  NCI1: {dataset: nci1}
  NCI109: {dataset: nci109}
percent: true
digits: 2
published_runs: 10
tolerance: {MUTAG: 2, PROTEINS: 1, PTC: 2, NCI1: 1, NCI109: 1}
published:
  SortMPNN:
    {MUTAG: [90.99, 6.2], PROTEINS: [76.46, 3.68], PTC: [66.31, 6.73], NCI1: [83.55, 1.82], NCI109: [82.75, 1.60]}
  AdaptMPNN:
    {MUTAG: [90.41, 6.1], PROTEINS: [75.12, 3.64], PTC: [66.87, 5.37], NCI1: [82.77, 1.72], NCI109: [83.26, 0.86]}
  GIN: {MUTAG: [89.4, 5.6], PROTEINS: [76.2, 2.8], PTC: [64.6, 7], NCI1: [82.7, 1.7], NCI109: [82.2, 1.6]}
  GCN: {MUTAG: [85.6, 5.8], PROTEINS: [76, 3.2], PTC: [64.2, 4.3], NCI1: [80.2, 2.0]}
  GraphSAGE: {MUTAG: [85.1, 7.6], PROTEINS: [75.9, 3.2], PTC: [63.9, 7.7], NCI1: [77.7, 1.5]}
notes:
  - Each published SortMPNN and AdaptMPNN cell is the best of 30 settings on this same score; ours has only the setting that the authors released.
  - The paper quotes its baselines. A rerun baseline uses one untuned setting for all datasets.
