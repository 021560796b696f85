title: "Figure 8 on peptides-func: test AP against parameters"
settings: {dataset: peptides_func}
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
  - The paper has this figure for struct only. The widths and depths are those of its Table 6.
