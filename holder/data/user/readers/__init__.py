"""Readers of users' files. They load torch and RDKit only once a graph is built."""
