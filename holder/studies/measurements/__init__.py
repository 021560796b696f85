"""Trials that measure something other than a training run's score. Each returns a small record."""
