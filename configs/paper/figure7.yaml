title: "Figure 7: test accuracy on multisets with equal moments"
settings: {dataset: equal_moments, dataset.outliers: false}
rows:
  sort: {model: sortmpnn}
  adaptive ReLU: {model: adaptmpnn}
  ReLU sum: {model: relumpnn}
  sigmoid sum: {model: smoothmpnn}
columns:
  1 moment: {dataset.size: 2}
  3 moments: {dataset.size: 4}
  7 moments: {dataset.size: 8}
  15 moments: {dataset.size: 16}
  1 and outliers: {dataset.size: 2, dataset.outliers: true}
  3 and outliers: {dataset.size: 4, dataset.outliers: true}
  7 and outliers: {dataset.size: 8, dataset.outliers: true}
  15 and outliers: {dataset.size: 16, dataset.outliers: true}
digits: 2
figure: holder.studies.figures.moments:draw
notes:
  - One seed, as in the paper, and 20 test multisets a cell. The paper gives this figure no values.
