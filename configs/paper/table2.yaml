title: "Table 2: test accuracy on ε-trees"
settings: {dataset: eps_trees}
rows:
  SortMPNN: {model: sortmpnn}
  AdaptMPNN: {model: adaptmpnn}
  ReluMPNN: {model: relumpnn}
  SmoothMPNN: {model: smoothmpnn}
  GIN: {model: gin}
  GCN: {model: gcn}
  GAT: {model: gat}
columns:
  width 64: {model.width: 64}
  width 128: {model.width: 128}
  width 256: {model.width: 256}
  width 512: {model.width: 512}
digits: 2
published:
  SortMPNN: &separates {width 64: 1.0, width 128: 1.0, width 256: 1.0, width 512: 1.0}
  AdaptMPNN: *separates
  ReluMPNN: &chance {width 64: 0.5, width 128: 0.5, width 256: 0.5, width 512: 0.5}
  SmoothMPNN: *chance
  GIN: *chance
  GCN: *chance
  GAT: *chance
notes:
  - The paper gives one value a model, and says that it holds at all four widths.
