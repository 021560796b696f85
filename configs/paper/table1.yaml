title: "Table 1: lower Hölder exponents, measured at width 512, beside the theorems' values"
settings: {measure: "holder.studies.measurements.exponents:exponent", width: 512, max_draws: 512, seconds: 1}
rows:
  sort: {aggregation: sort}
  FSW: {aggregation: fsw}
  adaptive ReLU: {aggregation: adaptive_relu}
  ReLU sum: {aggregation: relu_sum}
  smooth sum: {aggregation: smooth_sum}
columns:
  multisets of 2: {family: equal_moments, n: 2}
  multisets of 4: {family: equal_moments, n: 4}
  multisets of 8: {family: equal_moments, n: 8}
  8 and outliers: {family: equal_moments, n: 8, outliers: true}
  MPNN of depth 1: {family: eps_trees, depth: 1}
  MPNN of depth 2: {family: eps_trees, depth: 2}
cells:
  adaptive ReLU: {MPNN of depth 1: {add_sum: true}, MPNN of depth 2: {add_sum: true}}
  ReLU sum: {MPNN of depth 2: {seconds: 35}}
digits: 2
goal: match
published:
  sort:
    multisets of 2: &one {mean: 1, tolerance: 0.1}
    multisets of 4: *one
    multisets of 8: *one
    8 and outliers: *one
    MPNN of depth 1: *one
    MPNN of depth 2: *one
  adaptive ReLU:
    8 and outliers: &three_halves {mean: 1.5, tolerance: 0.1}
  ReLU sum:
    multisets of 2: *three_halves
    multisets of 4: *three_halves
    multisets of 8: *three_halves
    8 and outliers: *three_halves
    MPNN of depth 1: {mean: 2, lower_bound: true}
    MPNN of depth 2: {mean: 2.5, lower_bound: true}
  smooth sum:
    multisets of 2: {mean: 2, tolerance: 0.2, lower_bound: true}
    multisets of 4: {mean: 4, tolerance: 0.4, lower_bound: true}
    multisets of 8: {mean: 8, tolerance: 0.8, lower_bound: true}
    MPNN of depth 1: {mean: 4, tolerance: 0.4, lower_bound: true}
    MPNN of depth 2: {mean: 8, tolerance: 0.8, lower_bound: true}
quick: {width: 32, max_draws: 4}
figure: holder.studies.figures.exponents:draw_fits
notes:
  - Slopes of log embedding distance against log input distance, for untrained models in float64, ± a standard error.
    fits.csv has the 95% intervals, the draws, and the points left out at rounding noise.
  - Multisets of n have n − 1 equal moments, at ε from 0.02 to 0.4. MPNNs run on ε-trees, at ε from 0.05 to 0.4.
    AdaptMPNN has the sum as a fifth entry, as in Figure 3.
  - The tolerance is 0.1, and 10% for the smooth sum, because the theorems speak of ε near 0. ReluMPNN's bounds have none.
  - A theorem gives the worst case over all inputs. Adaptive ReLU meets its own only with outliers. The paper has no FSW.
