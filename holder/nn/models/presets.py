"""The paper's models under one name."""

from holder.nn.models.adaptmpnn import AdaptMPNN
from holder.nn.models.fswmpnn import FSWMPNN
from holder.nn.models.mpnn import aggregation_factory
from holder.nn.models.relumpnn import ReluMPNN
from holder.nn.models.smoothmpnn import SmoothMPNN
from holder.nn.models.sortmpnn import SortMPNN

__all__ = ["FSWMPNN", "AdaptMPNN", "ReluMPNN", "SmoothMPNN", "SortMPNN", "aggregation_factory"]
