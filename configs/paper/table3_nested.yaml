title: "Table 3 with a test set: accuracy (%) under the nested protocol"
settings: {protocol: nested, protocol.patience: 100}
rows:
  SortMPNN: {model: sortmpnn}
  AdaptMPNN: {model: adaptmpnn}
  GIN: {model: gin}
  No edges: {model: edge_free}
columns:
  MUTAG: {dataset: mutag}
  PROTEINS: {dataset: proteins}
  PTC: {dataset: ptc}
percent: true
digits: 2
notes:
  - Training stops after 100 epochs without a better validation accuracy.
  - Errica et al. (2020) publish 73.3 ± 4.0 for GIN and 75.8 ± 3.7 with no edges on PROTEINS, with a search in each fold.
