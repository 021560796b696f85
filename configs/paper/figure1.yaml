title: "Figure 1: two multisets with 7 equal moments, at each width"
settings:
  measure: holder.studies.measurements.exponents:gap_by_width
  n: 8
  eps: 0.1
  widths: [1, 1, 3, 6, 11, 21, 40, 74, 138, 256]  # ⌊2^(8i/9)⌋
  channels: 1000000
  seconds: 1
rows:
  ReLU sum: {aggregation: relu_sum}
  sigmoid sum: {aggregation: smooth_sum}
columns:
  expected distance: {}
  share of channels that separate: {value: separating}
quick: {channels: 1000}
figure: holder.studies.figures.widths:draw_gaps
notes:
  - Untrained, in float64, at ε = 0.1. The table is over 1,000,000 channels. The paper gives this figure no values.
