"""PyG's masks, which say which nodes train, validate and test."""

import numpy as np
import torch
from torch_geometric.data import Data

from holder.support.errors import HolderError

MASKS = ("train_mask", "val_mask", "test_mask")


def parts_by_mask(graph: Data, size: int) -> np.ndarray:
    """[nodes, splits]: which of MASKS holds each node, or -1. A mask of one column holds in every split."""
    masks = {name: torch.as_tensor(graph[name]).cpu().numpy() for name in MASKS if name in graph}
    if not masks:
        raise HolderError("It has no mask, and other graphs do. Give masks to all graphs or to none.")
    splits = max(mask.size // size for mask in masks.values())
    parts = np.full((size, splits), -1, np.int8)
    for name, mask in masks.items():
        if mask.shape not in ((size,), (size, 1), (size, splits)) or not np.isin(mask, (0, 1)).all():
            raise HolderError(
                f"{name} is {mask.dtype} {list(mask.shape)}. It must be true or false for each of {size:,} nodes, with"
                " a column for each split. torch_geometric.utils.index_to_mask makes one from node numbers."
            )
        chosen = np.broadcast_to(mask.reshape(size, -1) == 1, parts.shape)
        if len(shared := np.argwhere(chosen & (parts >= 0))):
            node, split = shared[0]
            raise HolderError(
                f"Node {node} is in both {MASKS[parts[node, split]]} and {name}, so its label would leak into the"
                " score. Keep each node in one mask."
            )
        parts[chosen] = MASKS.index(name)
    return parts
