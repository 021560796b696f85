title: "Figure 2: embedding distance against W2, on multisets with 15 equal moments"
settings:
  measure: holder.studies.measurements.exponents:exponent
  family: equal_moments
  n: 16
  eps: [0.005, 1, 200]
  spacing: linear
  w2: true
  width: 500
  min_draws: 20
  max_draws: 20
  seconds: 3
rows:
  sort: {aggregation: sort}
  adaptive ReLU: {aggregation: adaptive_relu}
  adaptive with outliers: {aggregation: adaptive_relu, outliers: true}
  ReLU sum: {aggregation: relu_sum}
  sigmoid sum: {aggregation: smooth_sum}
columns:
  slope: {}
digits: 2
goal: match
published:
  sort: {slope: {mean: 1, tolerance: 0.1}}
  adaptive ReLU: {slope: {mean: 1, tolerance: 0.1}}
  adaptive with outliers: {slope: {mean: 1.5, tolerance: 0.1}}
  ReLU sum: {slope: {mean: 1.5, tolerance: 0.1}}
  sigmoid sum: {slope: {mean: 16, tolerance: 1.6, lower_bound: true}}
quick: {width: 16, max_draws: 2}
figure: holder.studies.figures.exponents:draw_curves
notes:
  - Untrained, in float64, ± a standard error. Channels are independent, so 20 draws of 500 are the paper's width of 10,000.
  - The row with outliers is the paper's Remark C.6, which its figure does not show.
  - The tolerance is 0.1, and 10% for the sigmoid, which float64 resolves only far from ε = 0, where its slope is lower.
