"""From a config to the parts of a run: its data, its model and its optimiser."""
