"""Distances between multisets and between graphs."""

from holder.distances.multisets import wasserstein
from holder.distances.nearest import Neighbours, tmd_nearest
from holder.distances.tree_mover import BlankFeatureWarning, tmd, tmd_matrix, tmd_pairs
from holder.distances.wl import wl_equivalent

__all__ = [
    "BlankFeatureWarning",
    "Neighbours",
    "tmd",
    "tmd_matrix",
    "tmd_nearest",
    "tmd_pairs",
    "wasserstein",
    "wl_equivalent",
]
