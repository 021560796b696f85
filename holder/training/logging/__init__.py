"""Showing a run while it trains: on the console, on wandb and in TensorBoard."""
