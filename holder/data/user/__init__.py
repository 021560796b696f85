"""A user's own graphs and molecules: reading, encoding and splitting them."""
