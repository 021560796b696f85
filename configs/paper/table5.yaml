title: "Table 5: test MAE of ESAN on ZINC-12k"
settings: {dataset: zinc_esan}
rows:
  DS GIN: {model: gin, esan.architecture: ds}
  DS Sort: {model: sortmpnn, esan.architecture: ds}
  DS Adapt: {model: adaptmpnn, esan.architecture: ds}
  DSS GIN: {model: gin, esan.architecture: dss}
  DSS Sort: {model: sortmpnn, esan.architecture: dss}
  DSS Adapt: {model: adaptmpnn, esan.architecture: dss}
columns:
  ED: {esan.policy: edge_deleted}
  ND: {esan.policy: node_deleted}
  EGO: {esan.policy: ego}
  EGO+: {esan.policy: ego_plus}
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
quick: {trainer.max_epochs: 1}
digits: 3
notes:
  - The last epoch is scored.
  - The published GIN rows appear to be ESAN's own, for which one and two set layers were searched. Our DS GIN has one.
published_runs: 10
tolerance: 0.02
published:
  DS GIN: {ED: [0.172, 0.008], ND: [0.171, 0.010], EGO: [0.126, 0.006], EGO+: [0.116, 0.009]}
  DS Sort: {ED: [0.157, 0.007], ND: [0.152, 0.009], EGO: [0.104, 0.004], EGO+: [0.115, 0.008]}
  DS Adapt: {ED: [0.176, 0.008], ND: [0.168, 0.008], EGO: [0.127, 0.007], EGO+: [0.126, 0.007]}
  DSS GIN: {ED: [0.172, 0.005], ND: [0.166, 0.004], EGO: [0.107, 0.005], EGO+: [0.102, 0.003]}
  DSS Sort: {ED: [0.169, 0.004], ND: [0.167, 0.006], EGO: [0.115, 0.010], EGO+: [0.121, 0.005]}
  DSS Adapt: {ED: [0.173, 0.007], ND: [0.167, 0.008], EGO: [0.126, 0.007], EGO+: [0.131, 0.006]}
