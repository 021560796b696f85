# The hypothesis and its tests are in docs/reference/where-sorting-pays.md. They were fixed, with this file, before the first run.
title: "Where sorting pays: test accuracy (%) at 30,000 parameters"
settings:
  recipe: common
  model.budget: 30000
  model.depth: 3
  model.edge_features: null
  protocol: nested
  protocol.folds: 5
  trainer.max_epochs: 40
  batch_size: 64
search: {optimizer.lr: [0.002, 0.006]}
rows:
  GIN: {model: gin}
  Sort: {model: sortmpnn}
  Adapt: {model: adaptmpnn}
  FSW: {model: fswmpnn}
  GraphSAGE: {model: graphsage}
  PNA: {model: pna}
  GPS: {model: gps}
  No edges: {model: edge_free}
  Sort, sum readout: {model: sortmpnn, model.readout: sum}
  Adapt, sum readout: {model: adaptmpnn, model.readout: sum}
  FSW, sum readout: {model: fswmpnn, model.readout: sum}
  GIN, sort readout: {model: gin, model.readout: sort}
columns:
  Letter-low: {dataset: tu, dataset.name: Letter-low, dataset.attributes: true}
  Fingerprint: {dataset: tu, dataset.name: Fingerprint, dataset.attributes: true}
  COIL-DEL: {dataset: tu, dataset.name: COIL-DEL, dataset.attributes: true}
  Synthie: {dataset: tu, dataset.name: Synthie, dataset.attributes: true}
  BZR: {dataset: tu, dataset.name: BZR, dataset.attributes: true}
  DHFR: {dataset: tu, dataset.name: DHFR, dataset.attributes: true}
  MUTAG: {dataset: mutag}
  PTC: {dataset: ptc}
  PROTEINS: {dataset: proteins}
baseline: GIN
percent: true
digits: 1
figure: holder.studies.figures.gains:draw
notes:
  - The first six sets have real numbers on their nodes, and the last three have categories. No model reads edge features.
  - Five nested folds and one seed. Each fold chooses the epoch, of 40, and the learning rate, of two, on its validation set.
  - This is a second run, with the tests of the first. That one had unscaled features and no norm after a sum, and no sum readout trained on COIL-DEL.
  - GIN, GraphSAGE, PNA, GPS and the model with no edges end in a sum, as the rows with a sum readout do.
