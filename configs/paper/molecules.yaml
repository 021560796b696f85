title: Three MoleculeNet tables, with the defaults for a user's file
rows:
  SortMPNN: {model: sortmpnn}
  No edges: {model: edge_free}
  Random forest: {measure: "holder.studies.measurements.fingerprints:random_forest", trees: 100, seconds: 20}
  FSWMPNN: {model: fswmpnn}
  GINE: {model: gine}
columns: {"ESOL, RMSE": {}, "BBBP, AUROC": {}, "Tox21, mean AUROC": {}}
cells:
  SortMPNN: &networks {"ESOL, RMSE": {dataset: esol}, "BBBP, AUROC": {dataset: bbbp}, "Tox21, mean AUROC": {dataset: tox21}}
  No edges: *networks
  FSWMPNN: *networks
  GINE: *networks
  Random forest:
    "ESOL, RMSE": {train: {dataset: esol}}
    "BBBP, AUROC": {train: {dataset: bbbp}}
    "Tox21, mean AUROC": {train: {dataset: tox21}}
seeds: [0, 1, 2]
digits: 3
quick: {trees: 2}
notes:
  - Test scores on random 80/10/10 splits. A seed draws the split, which all rows share, and the initial weights.
  - The network with no edges still reads OGB's atom features, which include degree, aromaticity and ring membership.
  - The forest is scikit-learn's, on counts of Morgan fingerprints of radius 2 in 2,048 bins, with one forest a target.
