# @package _global_
recipe: not published and not tuned; sized so that ten folds take minutes on a CPU
model: {depth: 2}
optimizer: {name: adam, lr: 0.003}
trainer: {max_epochs: 50}
batch_size: 16
