title: "Figure 6: the ε-trees of steps T = 0, 1 and 2"
settings: {measure: "holder.studies.measurements.trees:eps_tree_distances", eps: 0.125, seconds: 1}
rows:
  T = 0: {depth: 0}
  T = 1: {depth: 1}
  T = 2: {depth: 2}
columns:
  TMD / ε at depth T − 1: {value: shallower}
  at depth T: {value: enough}
  at depth T + 1: {value: deeper}
cells:
  T = 0: {TMD / ε at depth T − 1: null}
digits: 0
figure: holder.studies.figures.trees:draw_eps_trees
notes:
  - The paper draws inner nodes with the feature 0. Its experiments, and these trees, add 1 to every feature.
