title: Three MoleculeNet tables, with the defaults for a user's file
rows:
  SortMPNN: {model: sortmpnn}
  No edges: {model: edge_free}
  Random forest: {measure: "holder.studies.measurements.fingerprints:random_forest", trees: 100, seconds: 20}
  FSWMPNN: {model: fswmpnn}
  GINE: {model: gine}
# The records in docs/results were made with these keys at their earlier defaults.
columns: {"ESOL, RMSE": {}, "BBBP, AUROC": {}, "Tox21, mean AUROC": {}}
cells:
  SortMPNN: &networks
    "ESOL, RMSE": {dataset: esol, dataset.scale_features: false, dataset.mask_unseen: false, model.sum_norm: false, dataset.repeats: null, dataset.chirality: null}
    "BBBP, AUROC": {dataset: bbbp, dataset.scale_features: false, dataset.mask_unseen: false, model.sum_norm: false, dataset.repeats: null, dataset.chirality: null}
    "Tox21, mean AUROC": {dataset: tox21, dataset.scale_features: false, dataset.mask_unseen: false, model.sum_norm: false, dataset.repeats: null, dataset.chirality: null}
  No edges: *networks
  FSWMPNN: *networks
  GINE: *networks
  Random forest:
    "ESOL, RMSE": {train: {dataset: esol, dataset.scale_features: false, dataset.mask_unseen: false, model.sum_norm: false, dataset.repeats: null, dataset.chirality: null}}
    "BBBP, AUROC": {train: {dataset: bbbp, dataset.scale_features: false, dataset.mask_unseen: false, model.sum_norm: false, dataset.repeats: null, dataset.chirality: null}}
    "Tox21, mean AUROC": {train: {dataset: tox21, dataset.scale_features: false, dataset.mask_unseen: false, model.sum_norm: false, dataset.repeats: null, dataset.chirality: null}}
seeds: [0, 1, 2]
digits: 3
quick: {trees: 2}
notes:
  - Test scores on random 80/10/10 splits. A seed draws the split, which all rows share, and the initial weights.
  - The network with no edges still reads OGB's atom features, which include degree, aromaticity and ring membership.
  - The forest is scikit-learn's, on counts of Morgan fingerprints of radius 2 in 2,048 bins, with one forest a target.
