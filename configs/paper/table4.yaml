title: "Table 4: the peptides of the Long Range Graph Benchmark"
rows:
  SortMPNN: {model: sortmpnn}
  AdaptMPNN: {model: adaptmpnn}
  GCN: {model: gcn}
  GINE: {model: gine}
  GatedGCN: {model: gatedgcn}
columns:
  func AP: {dataset: peptides_func}
  struct MAE: {dataset: peptides_struct}
seeds: [0, 1, 2, 3]
quick: {batch_size: 32}
published_runs: 4
published:
  SortMPNN: {func AP: [0.6940, 0.0049], struct MAE: [0.2464, 0.0024]}
  AdaptMPNN: {func AP: [0.6934, 0.0099], struct MAE: [0.2484, 0.0034]}
  GCN: {func AP: [0.6860, 0.0050], struct MAE: [0.2460, 0.0007]}
  GINE: {func AP: [0.6621, 0.0067], struct MAE: [0.2473, 0.0017]}
  GatedGCN: {func AP: [0.6765, 0.0047], struct MAE: [0.2477, 0.0009]}
