"""The training loop of one fit, on Lightning."""
