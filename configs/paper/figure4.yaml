title: "Figure 4: distortion of the combines"
settings: {measure: "holder.studies.measurements.combines:combine_distortion", pairs: 1000, copies: 128, init: tu, seconds: 2}
rows:
  concat: {combine: concat}
  concat and project: {combine: concat_project}
  linear combination: {combine: linear_combination}
  LTSum: {combine: ltsum}
  LTSum with unit rows: {combine: ltsum, init: paper}
columns:
  input dimension 8: {dimension: 8}
  input dimension 16: {dimension: 16}
  input dimension 32: {dimension: 32}
  input dimension 500: {dimension: 500}
digits: 2
quick: {pairs: 100, copies: 4}
figure: holder.studies.figures.widths:draw_distortions
notes:
  - The largest ratio of output distance to input distance over the smallest, on 1,000 Gaussian pairs, for a stack of
    128 independent combines. The paper gives this figure no values.
  - LTSum starts as in the paper's experiments, with entries of standard deviation 0.05. With unit rows it starts as
    the paper defines it.
