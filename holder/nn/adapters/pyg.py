"""Arguments of PyG's convolutions that no setting could give: inner networks, and other names for `edge_dim`."""

from typing import Any

from torch import nn
from torch_geometric import nn as pyg

NEED_EDGE_FEATURES = (pyg.GINEConv, pyg.NNConv, pyg.GMMConv, pyg.PDNConv, pyg.AttentiveFP)
_EDGE_DIM_NAMES = {pyg.CGConv: "dim", pyg.GMMConv: "dim", pyg.GeneralConv: "in_edge_channels"}
OTHERWISE_BUILT_FOR_EDGES = (pyg.NNConv, *_EDGE_DIM_NAMES)


def more_arguments(kind: Any, in_channels: int, out_channels: int, edge_dim: int | None) -> dict[str, Any]:
    """What the class `kind` needs beside the arguments that every convolution is offered."""
    if kind in (pyg.GINConv, pyg.GINEConv):
        return {"nn": _mlp(in_channels, out_channels)}
    if kind is pyg.EdgeConv:
        return {"nn": _mlp(2 * in_channels, out_channels)}
    if kind is pyg.GPSConv:
        return {"conv": pyg.GINConv(_mlp(out_channels, out_channels))}
    if kind is pyg.NNConv and edge_dim is not None:
        return {"nn": nn.Linear(edge_dim, in_channels * out_channels)}
    if kind in OTHERWISE_BUILT_FOR_EDGES and edge_dim is not None:
        return {_EDGE_DIM_NAMES[kind]: edge_dim}
    return {}


def _mlp(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Sequential(nn.Linear(in_channels, out_channels), nn.ReLU(), nn.Linear(out_channels, out_channels))
