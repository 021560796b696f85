"""Comparing models with each other, and with published values."""
