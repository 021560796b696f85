"""Study files: their rows and columns, and the values that were published for their cells."""
