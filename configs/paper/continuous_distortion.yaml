# The models and datasets of continuous.yaml. Run that study first, into a folder beside this one's.
title: Distortion before training
settings:
  measure: holder.studies.measurements.distortion:untrained
  draws: 3
  pairs: 2000
  train: {recipe: common, model.budget: 30000, model.depth: 3, model.edge_features: null, protocol: xu}
rows:
  GIN: {train: {model: gin}}
  Sort: {train: {model: sortmpnn}}
  Adapt: {train: {model: adaptmpnn}}
  FSW: {train: {model: fswmpnn}}
  GraphSAGE: {train: {model: graphsage}}
  PNA: {train: {model: pna}}
  GPS: {train: {model: gps}}
  No edges: {train: {model: edge_free}}
  Sort, sum readout: {train: {model: sortmpnn, model.readout: sum}}
  Adapt, sum readout: {train: {model: adaptmpnn, model.readout: sum}}
  FSW, sum readout: {train: {model: fswmpnn, model.readout: sum}}
  GIN, sort readout: {train: {model: gin, model.readout: sort}}
columns:
  Letter-low: {train: {dataset: tu, dataset.name: Letter-low, dataset.attributes: true}}
  Fingerprint: {train: {dataset: tu, dataset.name: Fingerprint, dataset.attributes: true}}
  COIL-DEL: {train: {dataset: tu, dataset.name: COIL-DEL, dataset.attributes: true}}
  Synthie: {train: {dataset: tu, dataset.name: Synthie, dataset.attributes: true}}
  BZR: {train: {dataset: tu, dataset.name: BZR, dataset.attributes: true}}
  DHFR: {train: {dataset: tu, dataset.name: DHFR, dataset.attributes: true}}
  MUTAG: {train: {dataset: mutag}}
  PTC: {train: {dataset: ptc}}
  PROTEINS: {train: {dataset: proteins}}
digits: 1
quick: {draws: 1, pairs: 100}
figure: holder.studies.figures.gains:draw_distortion
notes:
  - The 99% quantile of embedding distance over Tree Mover's Distance, divided by its 1% quantile. 1 is best.
  - The median over three draws of the initial weights. No value means that over 1% of the pairs collapse.
