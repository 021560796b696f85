# @package _global_
# Train, choose the epoch on validation, and score the test set once.
protocol: {name: holdout, folds: 10}
