"""Small tools that every other package uses. Nothing here loads torch."""
