# holder reproduce study.yaml --jobs 2
title: Your layer and your model beside four others, at 10,000 parameters
settings:
  recipe: common
  model.budget: 10000
  model.edge_features: null  # the classes in mine.py take no edge_attr, so no model gets MUTAG's bond types
  protocol: nested
  protocol.folds: 5
  trainer.max_epochs: 30
rows:
  Sort: {model: sortmpnn}
  My layer: {model: mpnn, model.layer: mine.DifferenceConv, model.options.expansion: 2}
  My model: {model: mine.MaxNet}
  GATv2: {model: mpnn, model.layer: torch_geometric.nn.GATv2Conv}
  PNA: {model: pna}
  GPS: {model: gps}
columns:
  MUTAG: {dataset: mutag}
baseline: Sort
