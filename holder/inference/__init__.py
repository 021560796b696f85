"""Using trained models: the Python API, ensembles, exports and predictions."""
