"""The compiled inner loops of alignment, and their references in `reference`."""
