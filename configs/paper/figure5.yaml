title: "Figure 5: two graphs that WL separates in two rounds, and two ReLU layers of width 1 never do"
settings: {measure: "holder.studies.measurements.trees:relu_separations", eps: 0.25, draws: 2000, seconds: 8}
rows:
  2 layers: {layers: 2}
  3 layers: {layers: 3}
columns:
  TMD / ε: {value: tmd}
  draws that separate: {}
  draws: {value: draws}
digits: 0
goal: match
published:
  2 layers: {draws that separate: 0}
quick: {draws: 100}
figure: holder.studies.figures.trees:draw_blind_pair
notes:
  - Untrained ReLU sums of width 1 with biases in [−3, 3], at ε = 0.25. A draw separates the graphs if their multisets
    of node states differ.
