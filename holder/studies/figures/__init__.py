"""One module a figure. Each has `draw(study, results, out)`, and reads nothing but records."""
