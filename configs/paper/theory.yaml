title: The paper's other claims, measured
rows:
  "exponent: sort, width 1":
    &exponent {measure: "holder.studies.measurements.exponents:exponent", aggregation: sort, family: equal_moments,
               width: 1, max_draws: 512, seconds: 3}
  "exponent: SortMPNN, width 1, depth 1": {<<: *exponent, family: eps_trees, depth: 1}
  "exponent: SortMPNN, width 1, depth 2": {<<: *exponent, family: eps_trees, depth: 2}
  "exponent: ReLU sum, p = 1": &relu {<<: *exponent, aggregation: relu_sum, family: plus_minus, width: 512, p: 1}
  "exponent: ReLU sum, p = 2": {<<: *relu, p: 2}
  "exponent: ReLU sum, p = 4": {<<: *relu, p: 4}
  "exponent: ReluMPNN, width 1, depth 1": {<<: *exponent, aggregation: relu_sum, family: eps_trees, depth: 1}
  "exponent: tanh, n = 4": &smooth {<<: *exponent, aggregation: smooth_sum, width: 512, activation: tanh, n: 4}
  "exponent: tanh, n = 8": {<<: *smooth, n: 8}
  "exponent: SiLU, n = 4": {<<: *smooth, activation: silu}
  "exponent: SiLU, n = 8": {<<: *smooth, activation: silu, n: 8}
  "exponent: AdaptMPNN, depth 1":
    &adapt {<<: *exponent, aggregation: adaptive_relu, family: eps_trees, width: 512, depth: 1}
  "exponent: AdaptMPNN, depth 1, ε ≤ 0.01": {<<: *adapt, eps: [0.001, 0.01, 10]}
  "exponent: AdaptMPNN, depth 1, outliers": {<<: *adapt, outliers: true}
  "exponent: AdaptMPNN, depth 2, outliers": {<<: *adapt, outliers: true, depth: 2}
  "exponent: AdaptMPNN, depth 3, outliers": {<<: *adapt, outliers: true, depth: 3, seconds: 15}
  "variance against width: sort":
    &variance {measure: "holder.studies.measurements.exponents:variance_by_width", aggregation: sort, n: 8, eps: 0.5,
               widths: [1, 4, 16, 64, 256], draws: 500, seconds: 5}
  "variance against width: ReLU sum": {<<: *variance, aggregation: relu_sum}
  "one-layer accuracy: SortMPNN": &one_layer {model: sortmpnn, dataset: eps_trees, dataset.height: 3, model.depth: 1}
  "one-layer accuracy: AdaptMPNN": {<<: *one_layer, model: adaptmpnn}
  "one-layer accuracy: ReluMPNN": {<<: *one_layer, model: relumpnn}
  "one-layer accuracy: SmoothMPNN": {<<: *one_layer, model: smoothmpnn}
columns:
  value: {}
digits: 2
goal: match
published:
  "exponent: sort, width 1": &one {value: {mean: 1, tolerance: 0.1}}
  "exponent: SortMPNN, width 1, depth 1": *one
  "exponent: SortMPNN, width 1, depth 2": *one
  "exponent: ReLU sum, p = 1": {value: {mean: 2, tolerance: 0.1}}
  "exponent: ReLU sum, p = 2": {value: {mean: 1.5, tolerance: 0.1}}
  "exponent: ReLU sum, p = 4": {value: {mean: 1.25, tolerance: 0.1}}
  "exponent: ReluMPNN, width 1, depth 1": {value: {mean: 2, tolerance: 0.1, lower_bound: true}}
  "exponent: tanh, n = 4": &four {value: {mean: 4, tolerance: 0.4, lower_bound: true}}
  "exponent: tanh, n = 8": &eight {value: {mean: 8, tolerance: 0.8, lower_bound: true}}
  "exponent: SiLU, n = 4": *four
  "exponent: SiLU, n = 8": *eight
  "variance against width: sort": &inverse {value: {mean: -1, tolerance: 0.1}}
  "variance against width: ReLU sum": *inverse
  "one-layer accuracy: ReluMPNN": {value: 0.5}
  "one-layer accuracy: SmoothMPNN": {value: 0.5}
quick: {width: 16, max_draws: 4, draws: 10}
figure: holder.studies.figures.exponents:draw_claims
notes:
  - Exponents are of untrained models in float64, at width 512 unless the row says otherwise, ± a standard error.
    The tolerance is 0.1, and 10% for smooth activations. AdaptMPNN is here without the sum.
  - Variance is that of the squared embedding distance a channel, over 500 draws. The value is its slope on log axes.
  - One-layer accuracy is the test accuracy on ε-trees of height 3 (appendix G.4), with one seed.
  - The paper conjectures that AdaptMPNN's worst case is like ReluMPNN's. The rows with outliers probe that, on ε-trees
    in which every inner node has two more leaves, 2 above and 2 below it.
