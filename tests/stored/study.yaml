settings: {dataset: file, dataset.path: molecules.csv, dataset.targets: [size], model.width: 4, model.depth: 1, trainer.max_epochs: 2}
rows: [sortmpnn, gine]
