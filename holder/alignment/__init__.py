"""Decoding and refinement of node mappings."""
