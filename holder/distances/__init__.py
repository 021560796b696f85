"""Distances between multisets and between graphs."""
