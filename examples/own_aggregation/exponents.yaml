# holder reproduce exponents.yaml
title: Table 1 with a row of your own
settings: {measure: "holder.studies.measurements.exponents:exponent", width: 128, max_draws: 64}
rows:
  Deviation: {aggregation: deviation}
  sort: {aggregation: sort}
  adaptive ReLU: {aggregation: adaptive_relu}
columns:
  multisets of 4: {family: equal_moments, n: 4}
  8 and outliers: {family: equal_moments, n: 8, outliers: true}
  MPNN of depth 1: {family: eps_trees, depth: 1}
digits: 2
figure: holder.studies.figures.exponents:draw_fits
