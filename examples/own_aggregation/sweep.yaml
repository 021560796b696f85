# holder sweep sweep.yaml --local
program: holder
method: grid
metric: {name: validation_score, goal: maximize}
parameters:
  aggregation.options.with_max: {values: [true, false]}
  optimizer.lr: {values: [0.001, 0.01]}
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - train
  - --config-dir
  - configs
  - model=mpnn
  - aggregation=deviation
  - recipe=common
  - dataset=mutag
  - protocol=holdout
  - trainer.max_epochs=30
  - logger=wandb
  - ${args_no_hyphens}
