title: "Table 6: parameters for each budget on peptides-struct"
settings: {measure: "holder.studies.measurements.peptides:parameters", seconds: 1}
rows:
  SortMPNN: {model: sortmpnn, value: with_unused}
  SortMPNN, allocated: {model: sortmpnn, value: allocated}
  SortMPNN, width: {model: sortmpnn, value: width}
  AdaptMPNN: {model: adaptmpnn, value: with_unused}
  AdaptMPNN, allocated: {model: adaptmpnn, value: allocated}
  AdaptMPNN, width: {model: adaptmpnn, value: width}
  GCN: {model: gcn, value: with_unused}
  GCN, allocated: {model: gcn, value: allocated}
  GCN, width: {model: gcn, value: width}
columns:
  1K: {budget: 1k}
  7K: {budget: 7k}
  25K: {budget: 25k}
  50K: {budget: 50k}
  100K: {budget: 100k}
  500K: {}
digits: 0
goal: match
published:
  SortMPNN:
    1K: 922
    7K: {mean: 6700, tolerance: 99}
    25K: {mean: 24900, tolerance: 99}
    50K: {mean: 47300, tolerance: 99}
    100K: {mean: 95900, tolerance: 99}
    500K: {mean: 493800, tolerance: 99}
  AdaptMPNN:
    1K: 982
    7K: {mean: 6700, tolerance: 99}
    25K: {mean: 24300, tolerance: 99}
    50K: {mean: 49300, tolerance: 99}
    100K: {mean: 98600, tolerance: 99}
    500K: {mean: 478800, tolerance: 99}
  GCN:
    1K: 915
    7K: {mean: 6800, tolerance: 99}
    25K: {mean: 24200, tolerance: 99}
    50K: {mean: 48800, tolerance: 99}
    100K: {mean: 98400, tolerance: 99}
    500K: {mean: 488000, tolerance: 99}
notes:
  - The published totals include parameters that the authors' models never use. We add those to compare, and do not allocate them.
  - The paper cuts its counts to hundreds, and prints the 1K counts of AdaptMPNN and GCN swapped; they are in order here.
  - Counting needs no data. The scores of these models are Figure 8.
figure: holder.studies.figures.budgets:draw_counts
