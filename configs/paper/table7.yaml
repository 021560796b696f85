title: "Table 7: seconds an epoch of the 500K peptides-struct models"
settings:
  measure: holder.studies.measurements.peptides:epoch_seconds
  exclusive: true
  seconds: 300
  train:
    dataset: peptides_func
    encoding: {kind: lappe, size: 10, width: 16}
    trainer.max_epochs: 4
rows:
  SortMPNN: {train: {model: sortmpnn, recipe: sortmpnn/peptides_struct}}
  AdaptMPNN: {train: {model: adaptmpnn, recipe: adaptmpnn/peptides_struct}}
  GCN: {train: {model: gcn, recipe: gcn/peptides_struct}}
  GINE: {train: {model: gine, recipe: gine/peptides_struct}}
  GatedGCN: {train: {model: gatedgcn, recipe: gatedgcn/peptides_struct}}
columns:
  seconds: {}
scale: timed with func's labels on the same graphs, and not on the paper's machine
quick: {batch_size: 32, encoding: {kind: rwse, size: 20, width: 28}}
digits: 2
published:
  SortMPNN: {seconds: 16.08}
  AdaptMPNN: {seconds: 26.77}
  GCN: {seconds: 14.25}
figure: holder.studies.figures.timings:draw
notes:
  - An epoch includes its validation pass. The first epoch, which compiles, is left out.
  - The published times are from an A40. Which of them belong to SortMPNN and GCN is inferred from the paper's text.
