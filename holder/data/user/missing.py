"""Labels that stand for no value: those that the user names, and the codes that would otherwise train as values."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from holder.data.io.numbers import marks_of, parse_numbers
from holder.support.errors import HolderError

_NINES = re.compile(r"-?99+(\.9+|\.25)?")  # -999.25 is the code of well logs


def class_key(cell: str) -> str:
    """Words that differ only in letter case or spaces are one class."""
    return " ".join(cell.casefold().split())


def label_key(cell: str) -> float | str:
    """1, 1.0 and 1,0 are one label too."""
    if not marks_of(cell):
        return class_key(cell)
    return parse_numbers([cell], str, decimal=max(marks_of(cell)))[0]


def emptied(cells: Sequence[str], missing: Sequence[Any] | None) -> list[str]:
    """The cells, with "" for those that `missing` names."""
    named = {label_key("null" if entry is None else str(entry)) for entry in missing or ()}
    return ["" if named and label_key(cell) in named else cell for cell in cells]


def refuse_codes(columns: Mapping[str, np.ndarray], source: object, setting: str, *, regression: bool) -> None:
    """Stop at numbers that look like codes for a missing label. `setting` is the user's way out, with {} for them."""
    found = {name: codes for name, values in columns.items() if (codes := _codes(values, regression))}
    if found:
        name, codes = next(iter(found.items()))
        every = ",".join(f"{code:.15g}" for code in sorted({code for own in found.values() for code in own}))
        raise HolderError(
            f"{source}: {np.isin(columns[name], codes).sum():,} cells of {name!r} hold {codes[0]:.15g}, which stands "
            f"apart from its other values, like a code for a missing label. If it is one, set {setting.format(every)}. "
            f"If it is a value, set {setting.format('')}."
        )


def _codes(values: np.ndarray, regression: bool) -> list[float]:
    """A row of nines far outside the other values; and in a regression a repeated -1, where no other is negative."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    suspect = np.array([bool(_NINES.fullmatch(f"{level:.15g}")) for level in levels], bool)
    suspect |= regression & (levels == -1) & (counts > 2)
    if suspect.all():
        return []
    low, high = levels[~suspect][[0, -1]]
    far = (levels != -1) & ((levels < low - (high - low)) | (levels > high + (high - low)))
    return levels[suspect & (far | ((levels < 0) & (low >= 0)))].tolist()
