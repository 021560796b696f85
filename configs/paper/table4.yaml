title: "Table 4: the peptides of the Long Range Graph Benchmark"
rows:
  SortMPNN: {model: sortmpnn}
  AdaptMPNN: {model: adaptmpnn}
  GCN: {model: gcn}
  GINE: {model: gine}
  GatedGCN: {model: gatedgcn}
  Forest on atom counts: {measure: "holder.studies.measurements.fingerprints:atom_count_forest", trees: 300, seconds: 90}
columns: {func AP: {}, struct MAE: {}}
cells:
  SortMPNN: &networks {func AP: {dataset: peptides_func}, struct MAE: {dataset: peptides_struct}}
  AdaptMPNN: *networks
  GCN: *networks
  GINE: *networks
  GatedGCN: *networks
  Forest on atom counts: {func AP: {train.dataset: peptides_func}, struct MAE: {train.dataset: peptides_struct}}
seeds: [0, 1, 2, 3]
quick: {batch_size: 32, trees: 2}
notes:
  - The forest is ours. It counts the atoms of each distinct row of OGB's atom features, and reads no edge.
published_runs: 4
tolerance: {func AP: 0.01, struct MAE: 0.005}
published:
  SortMPNN: {func AP: [0.6940, 0.0049], struct MAE: [0.2464, 0.0024]}
  AdaptMPNN: {func AP: [0.6934, 0.0099], struct MAE: [0.2484, 0.0034]}
  GCN: {func AP: [0.6860, 0.0050], struct MAE: [0.2460, 0.0007]}
  GINE: {func AP: [0.6621, 0.0067], struct MAE: [0.2473, 0.0017]}
  GatedGCN: {func AP: [0.6765, 0.0047], struct MAE: [0.2477, 0.0009]}
