"""The distinct computation trees of a graph's nodes, which are the colours of the 1-WL test."""
