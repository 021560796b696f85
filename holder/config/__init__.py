"""The experiment's settings: their schema, composing and checking. Nothing here loads torch."""
