# @package _global_
# A layer is the convolution plus a linear map of its input, then batch norm, ReLU and dropout. No settings are
# published for tolokers, which takes those of minesweeper.
recipe: tuned GCN, after Luo, Shi and Wu (2024)
presets:
  minesweeper: &deep {layer: gcn_linear, norm: batch, depth: 12, width: 64, dropout: 0.2, lr: 0.01, decay: 0, epochs: 2000}
  tolokers: *deep
  squirrel_filtered: {layer: gcn_linear, norm: batch, depth: 4, width: 256, dropout: 0.7, lr: 0.01, decay: 0.0005, epochs: 500}
  chameleon_filtered: {layer: gcn, norm: null, depth: 5, width: 512, dropout: 0.2, lr: 0.005, decay: 0.001, epochs: 200}
  chosen: ${oc.select:presets.${dataset.name},${presets.minesweeper}}
model:
  layer: ${presets.chosen.layer}
  norm: ${presets.chosen.norm}
  depth: ${presets.chosen.depth}
  width: ${presets.chosen.width}
  dropout: ${presets.chosen.dropout}
  embed: false
  residual: false
  residual_first: false
optimizer: {name: adam, lr: "${presets.chosen.lr}", weight_decay: "${presets.chosen.decay}"}
schedule: {name: constant}
protocol: {patience: null}
trainer: {max_epochs: "${presets.chosen.epochs}", gradient_clip_val: null}
