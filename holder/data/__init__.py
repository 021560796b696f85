"""Datasets: their sources, cache, readers, splits and batches."""
