title: "Figure 8 on peptides-func: test AP against parameters"
settings: {dataset: peptides_func}
rows:
  SortMPNN: {model: sortmpnn}
  AdaptMPNN: {model: adaptmpnn}
  GCN: {model: gcn}
columns:
  1K: {encoding.width: 2}
  7K: {encoding.width: 16}
  25K: {encoding.width: 16}
  50K: {encoding.width: 16}
  100K: {encoding.width: 16}
  500K: {}
cells:
  SortMPNN:
    1K: {model.width: 3}
    7K: {model.width: 17}
    25K: {model.width: 34}
    50K: {model.width: 48}
    100K: {model.width: 70}
  AdaptMPNN:
    1K: {model.width: 5}
    7K: {model.width: 22}
    25K: {model.width: 44}
    50K: {model.width: 65}
    100K: {model.width: 95}
  GCN:
    1K: {model.width: 5}
    7K: {model.width: 23}
    25K: {model.width: 46}
    50K: {model.width: 68}
    100K: {model.width: 100}
seeds: [0, 1, 2, 3]
quick: {batch_size: 32}
figure: holder.studies.figures.budgets:draw
notes:
  - The paper has this figure for struct only. The widths and depths are those of its Table 6.
