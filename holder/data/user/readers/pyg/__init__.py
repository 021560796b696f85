"""PyG graphs and datasets, from memory or from a file."""
