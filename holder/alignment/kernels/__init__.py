"""The compiled inner loops of alignment, and their plain twins in `reference`."""
