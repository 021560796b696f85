"""Attributes of PyG graphs that a user's model is given as they are, such as `pos` or `edge_type`."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from holder.data.columns import Level
from holder.data.schema import Extra
from holder.support.errors import HolderError

EVERY = "*"  # in place of names, for a model that takes a whole Batch
_OURS = "x|edge_attr|encoding|batch|batch_size|ptr|num_nodes|scored"
_ANSWERS = "y|y_.*|labels?|targets?|edge_label.*|(train|val|valid|test)_.*|.*_(train|val|valid|test)|.*masks?"
_NODE_NUMBERS = ".*index.*|face|adj|adj_t"  # they would have to be renumbered in each batch
_WITHHELD = re.compile(f"{_OURS}|{_ANSWERS}|{_NODE_NUMBERS}", re.IGNORECASE)
_TYPES = {"b": "bool", "i": "int64", "u": "int64", "f": "float32"}


def is_passed(name: str, wanted: Collection[str]) -> bool:
    return (name in wanted or EVERY in wanted) and not _WITHHELD.fullmatch(name)


def find_extra(name: str, tables: Sequence[np.ndarray | None], sizes: Sequence[tuple[int, int]]) -> Extra | None:
    """The attribute as most graphs hold it, or None if that is no table of numbers. `sizes` are (nodes, edges)."""
    given = [(table, size) for table, size in zip(tables, sizes, strict=True) if table is not None and table.size]
    if not given or any(table.dtype.kind not in _TYPES for table, _ in given):
        return None
    forms = Counter(form for table, size in given for form in _forms(table, *size))
    order = ("edge", "node", "graph") if "edge" in name else ("node", "edge", "graph")
    level, shape = max(forms, key=lambda form: (forms[form], -order.index(form[0])))
    if 2 * forms[level, shape] <= len(given):
        return None
    values = np.concatenate([table.ravel() for table, _ in given])
    kind = values.dtype.kind
    return Extra(name, level, shape, _TYPES[kind], 0 if kind == "f" else int(values.min()))


def extra_rows(extra: Extra, table: np.ndarray | None, nodes: int, edges: int) -> np.ndarray:
    """One graph's rows of the attribute."""
    shape = ({"node": nodes, "edge": edges, "graph": 1}[extra.level], *extra.shape)
    if not shape[0]:
        return np.empty(shape, extra.dtype)
    if table is None:
        raise HolderError(f"It has no {extra.name}, which the model is given for every graph.")
    if (extra.level, extra.shape) not in _forms(table, nodes, edges) or not np.can_cast(
        table, extra.dtype, "same_kind"
    ):
        raise HolderError(f"Its {extra.name} is {table.dtype} {list(table.shape)}, not {extra.dtype} {list(shape)}.")
    return table.reshape(shape).astype(extra.dtype)


def _forms(table: np.ndarray, nodes: int, edges: int) -> list[tuple[Level, tuple[int, ...]]]:
    """Each level that the table may be on, with the shape of a row."""
    counts: dict[Level, int] = {"node": nodes, "edge": edges, "graph": 1}
    forms = [(level, table.shape[1:]) for level, count in counts.items() if table.shape[:1] == (count,)]
    return forms if table.shape[:1] == (1,) else [*forms, ("graph", table.shape)]
