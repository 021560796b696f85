"""PyG's masks, which say which nodes train, validate and test."""

from collections.abc import Sequence

import numpy as np
import torch

from holder.data.user.readers.source import Row

MASKS = ("train_mask", "val_mask", "test_mask")


def parts_by_mask(rows: Sequence[Row], sizes: Sequence[int]) -> np.ndarray | None:
    """[nodes, splits]: which of MASKS holds each node of these graphs, or -1. None if no graph has a mask."""
    if not any(name in row.content for row in rows for name in MASKS):
        return None
    tables = [_parts(row, size) for row, size in zip(rows, sizes, strict=True)]
    for row, table in zip(rows, tables, strict=True):
        if table.shape[1] != tables[0].shape[1]:
            raise row.refusal(f"Its masks have other columns than the first graph's {tables[0].shape[1]}. Match them.")
    return np.concatenate(tables)


def _parts(row: Row, size: int) -> np.ndarray:
    """A mask of one column holds in every split, as WikiCS's test mask does."""
    masks = {name: torch.as_tensor(row.content[name]).cpu().numpy() for name in MASKS if name in row.content}
    if not masks:
        raise row.refusal("It has no mask, and other graphs do. Give masks to all graphs or to none.")
    splits = max(mask.size // size for mask in masks.values())
    parts = np.full((size, splits), -1, np.int8)
    for name, mask in masks.items():
        if mask.shape not in ((size,), (size, 1), (size, splits)) or not np.isin(mask, (0, 1)).all():
            raise row.refusal(
                f"{name} is {mask.dtype} {list(mask.shape)}. It must be true or false for each of {size:,} nodes, with"
                " a column for each split. torch_geometric.utils.index_to_mask makes one from node numbers."
            )
        chosen = np.broadcast_to(mask.reshape(size, -1) == 1, parts.shape)
        if len(shared := np.argwhere(chosen & (parts >= 0))):
            node, split = shared[0]
            raise row.refusal(
                f"Node {node} is in both {MASKS[parts[node, split]]} and {name}, so its label would leak into the"
                " score. Keep each node in one mask."
            )
        parts[chosen] = MASKS.index(name)
    return parts
