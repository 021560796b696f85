title: "Figure 8: test MAE against parameters on peptides-struct"
settings: {dataset: peptides_struct}
rows:
  SortMPNN: {model: sortmpnn}
  AdaptMPNN: {model: adaptmpnn}
  GCN: {model: gcn}
columns:
  1K: {recipe: budget/1k}
  7K: {recipe: budget/7k}
  25K: {recipe: budget/25k}
  50K: {recipe: budget/50k}
  100K: {recipe: budget/100k}
  500K: {}
seeds: [0, 1, 2, 3]
quick: {batch_size: 32}
figure: holder.studies.figures.budgets:draw
notes:
  - The paper prints no values. Its text has SortMPNN best, and AdaptMPNN ahead of GCN, at small sizes.
