title: "Graph alignment: the share of nodes matched correctly, by noise"
settings:
  noises: [0, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2]
  pairs: 1000
# A row is "family: method". One trial fills a row, and an FGNN's trial fills its two rows.
rows:
  "ER: FGNN": &fgnn_er
    measure: &trained holder.studies.measurements.alignment:trained
    train: {model: fgnn, dataset: alignment}
    refined: true
    seconds: 300
  "ER: FGNN + FAQ": *fgnn_er
  "ER: MGNN": {measure: *trained, train: {model: mgnn, dataset: alignment}, seconds: 40}
  "ER: FAQ from degree profiles": &profiles
    measure: holder.studies.measurements.alignment:baseline
    start: degree_profiles
    family: erdos_renyi
    seconds: 60
  "ER: FAQ from the convex relaxation": {<<: *profiles, start: convex}
  "ER: FAQ from the centre": {<<: *profiles, start: centre}
  "ER: SDP": &quoted {measure: "holder.studies.measurements.alignment:quoted"}
  "ER: LowRankAlign": *quoted
  "Regular: FGNN": &fgnn_regular
    <<: *fgnn_er
    train: {model: fgnn, dataset: alignment, dataset.family: regular}
  "Regular: FGNN + FAQ": *fgnn_regular
  "Regular: centred FGNN, longer":
    measure: *trained
    seconds: 700
    train: &longer
      model: fgnn
      dataset: alignment
      model.norm: centred
      dataset.family: regular
      dataset.noise: 0.1
      dataset.train_pairs: 20000
      dataset.val_pairs: 100
      trainer.max_epochs: 12
      trainer.limit_train_batches: 250
      batch_size: 4
      optimizer.lr: 0.003
      schedule.name: cosine
      schedule.warmup: 0
      scale: 12000 pairs seen, at noise 0.1 (published, 2000000)
  "Regular: FGNN, longer": {measure: *trained, seconds: 700, train: {<<: *longer, model.norm: graph}}
  "Regular: MGNN": {measure: *trained, train: {model: mgnn, dataset: alignment, dataset.family: regular}, seconds: 40}
  "Regular: FAQ from degree profiles": {<<: *profiles, family: regular}
  "Regular: FAQ from the convex relaxation": {<<: *profiles, family: regular, start: convex}
  "Regular: FAQ from the centre": {<<: *profiles, family: regular, start: centre}
  "Regular: SDP": *quoted
  "Regular: LowRankAlign": *quoted
  "Regular: FGNN trained at 0.1":
    <<: *fgnn_er
    train: {model: fgnn, dataset: alignment, dataset.family: regular, dataset.noise: 0.1}
optional: ["ER: SDP", "ER: LowRankAlign", "Regular: SDP", "Regular: LowRankAlign", "Regular: FGNN trained at 0.1"]
columns:
  "0": {value: at 0}
  "0.01": {value: at 0.01}
  "0.02": {value: at 0.02}
  "0.03": {value: at 0.03}
  "0.05": {value: at 0.05}
  "0.1": {value: at 0.1}
  "0.2": {value: at 0.2}
cells:
  "ER: FGNN + FAQ": &refined
    "0": {value: refined at 0}
    "0.01": {value: refined at 0.01}
    "0.02": {value: refined at 0.02}
    "0.03": {value: refined at 0.03}
    "0.05": {value: refined at 0.05}
    "0.1": {value: refined at 0.1}
    "0.2": {value: refined at 0.2}
  "Regular: FGNN + FAQ": *refined
digits: 3
published:
  "ER: SDP": {"0": 1, "0.01": 1, "0.02": 1, "0.03": 1, "0.05": 0.94}
  "ER: LowRankAlign": {"0": 1, "0.01": 0.84, "0.02": 0.66, "0.03": 0.50, "0.05": 0.30}
  "Regular: SDP": {"0": 0.08, "0.01": 0.04, "0.02": 0.02, "0.03": 0.05, "0.05": 0.03}
  "Regular: LowRankAlign": {"0": 1, "0.01": 0.65, "0.02": 0.42, "0.03": 0.34, "0.05": 0.14}
  "Regular: FGNN trained at 0.1": {"0": 1, "0.01": 1, "0.02": 1, "0.03": 1, "0.05": 1, "0.1": 0.54, "0.2": 0.12}
quick: {pairs: 4, batch_size: 4, dataset.train_pairs: 8, dataset.val_pairs: 4, dataset.test_pairs: 4}
figure: holder.studies.figures.alignment:draw
notes:
  - >-
    Graphs have 50 nodes and density 0.2, and are Erdős-Rényi (ER) or 10-regular. All of our rows see the same test
    pairs, whose second graph is relabelled. Chance is 0.02. Each network is trained once, at noise 0.05 unless
    it is marked otherwise. The centred FGNN is our variant, which subtracts each graph's mean node embedding.
  - >-
    SDP and LowRankAlign are the means of Nowak et al. (2018). The published FGNN is Azizian and Lelarge's of 2023:
    medians, read off their plot. Ours are means.
