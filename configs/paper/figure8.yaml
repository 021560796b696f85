title: "Figure 8: test MAE against parameters on peptides-struct"
settings: {dataset: peptides_struct}
rows:
  SortMPNN: {model: sortmpnn}
  AdaptMPNN: {model: adaptmpnn}
  GCN: {model: gcn}
columns: {1K: {}, 7K: {}, 25K: {}, 50K: {}, 100K: {}, 500K: {}}
cells:
  SortMPNN:
    1K: {recipe: sortmpnn/peptides_struct_1k}
    7K: {recipe: sortmpnn/peptides_struct_7k}
    25K: {recipe: sortmpnn/peptides_struct_25k}
    50K: {recipe: sortmpnn/peptides_struct_50k}
    100K: {recipe: sortmpnn/peptides_struct_100k}
  AdaptMPNN:
    1K: {recipe: adaptmpnn/peptides_struct_1k}
    7K: {recipe: adaptmpnn/peptides_struct_7k}
    25K: {recipe: adaptmpnn/peptides_struct_25k}
    50K: {recipe: adaptmpnn/peptides_struct_50k}
    100K: {recipe: adaptmpnn/peptides_struct_100k}
  GCN:
    1K: {recipe: gcn/peptides_struct_1k}
    7K: {recipe: gcn/peptides_struct_7k}
    25K: {recipe: gcn/peptides_struct_25k}
    50K: {recipe: gcn/peptides_struct_50k}
    100K: {recipe: gcn/peptides_struct_100k}
seeds: [0, 1, 2, 3]
quick: {batch_size: 32}
figure: holder.studies.figures.budgets:draw
notes:
  - The paper prints no values. Its text has SortMPNN best, and AdaptMPNN ahead of GCN, at small sizes.
