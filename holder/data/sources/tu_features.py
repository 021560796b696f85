"""Features from a TU dataset's labels and attributes."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from holder.data.io.number_table import NumberTable
from holder.data.schema import Features
from holder.support.errors import HolderError
from holder.support.resources import require_memory

CONSTANT = Features("float", 1, columns=("constant",))

MAX_LABELS = 5000  # different values in one column


@dataclass(frozen=True)
class Columns:
    """Feature values [rows, width], and what they mean."""

    values: Tensor
    features: Features


def columns_of(attributes: NumberTable | None, labels: NumberTable | None, dtype: torch.dtype) -> Columns | None:
    """The attributes as they are, and then each column of labels one-hot over the values that occur."""
    blocks, names = [], []
    if attributes is not None:
        blocks.append(attributes.floats(dtype=dtype))
        names += [f"attribute {column + 1}" for column in range(blocks[0].shape[1])]
    if labels is not None:
        for column, cells in enumerate(labels.integers().T):
            values, codes = np.unique(cells, return_inverse=True)
            if len(values) > MAX_LABELS:
                raise HolderError(
                    f"{labels.place} holds {len(values):,} different labels, and the limit is {MAX_LABELS:,}. "
                    "If they are measurements, give them as attributes."
                )
            require_memory(16 * len(cells) * len(values), f"One-hot coding {labels.place}", "Use fewer labels.")
            blocks.append(torch.zeros(len(cells), len(values)).scatter_(1, torch.from_numpy(codes)[:, None], 1.0))
            names += [f"label {column + 1} = {value}" for value in values]
    if not blocks:
        return None
    features = Features("one_hot" if attributes is None else "float", len(names), columns=tuple(names))
    return Columns(torch.cat(blocks, dim=1), features)


def laid_out(found: Columns | None, like: Features, rows: int, what: str, notes: list[str]) -> Columns:
    """The columns in a trained model's order. A label that the model never saw is all zeros, with a note."""
    names = found.features.columns if found else ()
    if rows and _sources(names) != _sources(like.columns):
        raise HolderError(
            f"The model reads these {what} features: {', '.join(_sources(like.columns))}. "
            f"The data has: {', '.join(_sources(names)) or 'none'}. Give data with the same files and columns."
        )
    values, places = torch.zeros(rows, like.width), {name: place for place, name in enumerate(like.columns)}
    for column, name in enumerate(names):
        assert found is not None
        if name in places:
            values[:, places[name]] = found.values[:, column]
        else:
            count = int(found.values[:, column].sum())
            notes.append(f"The model never saw the {what} {name} (found {count:,}×), and reads it as no label.")
    return Columns(values, like)


def _sources(names: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(name.partition(" = ")[0] for name in names))
