title: "Figure 3: embedding distance against TMD on ε-trees, averaged over draws at width 512"
settings:
  measure: holder.studies.measurements.exponents:exponent
  family: eps_trees
  eps: [0.05, 0.4, 20]
  width: 512
  max_draws: 512
  seconds: 2
rows:
  SortMPNN: {aggregation: sort}
  AdaptMPNN: {aggregation: adaptive_relu, add_sum: true}
  ReluMPNN: {aggregation: relu_sum}
  SmoothMPNN: {aggregation: smooth_sum}
columns:
  depth 1: {depth: 1}
  depth 2: {depth: 2}
cells:
  ReluMPNN: {depth 2: {seconds: 70}}
digits: 2
goal: match
published:
  SortMPNN: &linear {depth 1: {mean: 1, tolerance: 0.1}, depth 2: {mean: 1, tolerance: 0.1}}
  AdaptMPNN: *linear
  ReluMPNN: {depth 1: {mean: 2, lower_bound: true}, depth 2: {mean: 2.5, lower_bound: true}}
  SmoothMPNN:
    depth 1: {mean: 4, tolerance: 0.4, lower_bound: true}
    depth 2: {mean: 8, tolerance: 0.8, lower_bound: true}
quick: {width: 32, max_draws: 4}
figure: holder.studies.figures.exponents:draw_curves
notes:
  - Slopes of untrained models in float64, ± a standard error, at 20 values of ε from 0.05 to 0.4.
  - The paper draws one model of width 45,000, which takes 16 GB a matrix. Here squared distances are averaged over
    draws at width 512 (fits.csv counts them), and ReluMPNN's readout bias is integrated exactly. Its slope grows with width.
  - The tolerance is 0.1, and 10% for SmoothMPNN. ReluMPNN's bounds have none.
