"""Layers and models, as plain torch modules."""
