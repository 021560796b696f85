"""The published and the generated datasets, one file each."""
