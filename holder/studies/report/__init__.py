"""Writing a study's tables."""
