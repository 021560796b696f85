"""Targets that are not all one exact quantity. Exports such as ChEMBL's keep bounds and units in other columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from holder.data.io.numbers import is_bound, is_missing, marks_of
from holder.data.user.readers.columns import folded
from holder.data.user.readers.source import Row, Source
from holder.support.errors import HolderError

_RELATION = re.compile(r"=|==|~|[<>]=?|<<|>>|[≤≥]")
_ROLE = re.compile(r"(values?|relation|qualifier|operator|modifier|prefix|sign|units?|type)$")
_UNIT = re.compile(r"[munpf]?M|%|[munpk]?(g|mol|J|cal|L)[./ ].+|m?eV|hr?|min|s|K|°?C")


@dataclass(frozen=True)
class Screened:
    cells: dict[str, list[str]] = field(default_factory=dict)  # by target, with the values that are left out emptied
    reasons: dict[int, str] = field(default_factory=dict)  # by position among the rows, why a value is left out
    notes: list[str] = field(default_factory=list)


def screened(
    source: Source, rows: Sequence[Row], targets: Sequence[int], mixed_values: str | None, *, regression: bool
) -> Screened:
    """The cells of the target columns. Stop at a target with bounds, or with several units or kinds of measurement.

    With `mixed_values="drop"` only the exact values of the commonest kind and unit stay, and with "keep" all do.
    """
    result = Screened()
    for target in targets:
        name = source.columns[target]
        cells = result.cells[name] = [row.cells[target].strip() for row in rows]
        if not regression or not _is_quantity(cells):
            continue
        if mixed_values == "keep":
            cells[:] = [cell.lstrip("<>≤≥= ") if is_bound(cell) else cell for cell in cells]
            continue
        filled = [i for i, cell in enumerate(cells) if not is_missing(cell, among_numbers=True)]
        bounds, kinds = _qualifiers(source.columns, target, {i: rows[i] for i in filled}, result.notes)
        if mixed_values is None:
            _refuse_mixed(source, name, len(filled), bounds, kinds)
            continue
        left_out = {i: f"{name!r} is a bound." for i in filled if is_bound(cells[i])}
        left_out |= {i: f"{name!r} is a bound." for marked in bounds.values() for i in marked}
        kept = ""
        for column, values in kinds.items():
            for usual, _ in Counter(value for i, value in values.items() if i not in left_out).most_common(1):
                other = {i: value for i, value in values.items() if value != usual}
                left_out = {i: f"{column!r} is {value!r}, not {usual!r}." for i, value in other.items()} | left_out
                kept += f", {column!r} is {usual!r}"
        for i in left_out:
            cells[i] = ""
        result.reasons.update(left_out)
        if left_out:
            result.notes.append(
                f"Of the {len(filled):,} values of {name!r}, {len(left_out):,} are left out. The rest are exact{kept}."
            )
    return result


def _is_quantity(cells: Sequence[str]) -> bool:
    return len(list(islice(filter(marks_of, set(cells)), 3))) > 2


def _stem_and_role(name: str) -> tuple[str, str]:
    """`Standard Units` gives standard and units. `IC50 (nM)` gives ic50 and value."""
    word = re.sub(r"[(\[].*|\W", "", folded(name))
    match = _ROLE.search(word)
    return (word, "value") if match is None else (word[: match.start()], match[0].removesuffix("s"))


def _qualifiers(
    columns: Sequence[str], target: int, rows: dict[int, Row], notes: list[str]
) -> tuple[dict[str, list[int]], dict[str, dict[int, str]]]:
    """By column: the rows that it marks as bounds; and each row's kind of measurement or unit, the kinds first."""
    named = list(map(_stem_and_role, columns))
    target_stem = named[target][0]
    bounds, types, units = {}, {}, {}
    for column, name in enumerate(columns):
        if column == target:
            continue
        stem, role = named[column]
        written = (_plain(row.cells[column]) for row in rows.values())
        is_relation = all(_RELATION.fullmatch(cell) or is_missing(cell) for cell in written)
        if not (is_relation or role in ("type", "unit")):
            continue
        values = {i: cell for i, row in rows.items() if not is_missing(cell := _plain(row.cells[column]))}
        own = stem == target_stem
        # A column that belongs to no other column of values, as a bare `units` may, is taken to describe the target.
        owner = next((columns[i] for i, other in enumerate(named) if other == (stem, "value") and i != column), None)
        if is_relation:
            marked = [i for i, cell in values.items() if is_bound(cell)]
            if marked and (own or owner is None or target_stem == f"p{stem}"):
                bounds[name] = marked
            elif marked:
                notes.append(
                    f"The column {name!r} marks {len(marked):,} values of {owner!r} as bounds. If {columns[target]!r}"
                    " was computed from those, it is read as exact there: remove these rows."
                )
        elif role == "type" and own:
            types[name] = values
        elif role == "unit" and (own or (owner is None and any(map(_UNIT.fullmatch, set(values.values()))))):
            units[name] = values
    return bounds, types | units


def _plain(cell: str) -> str:
    """Without the quotes that ChEMBL puts around a relation, and with one spelling of micro."""
    return unicodedata.normalize("NFKC", cell).strip().strip("'\"").replace("μ", "u")


def _refuse_mixed(
    source: Source, target: str, count: int, bounds: dict[str, list[int]], kinds: dict[str, dict[int, str]]
) -> None:
    faults = [f"{len(rows):,} of its {count:,} values are bounds, as {name!r} says" for name, rows in bounds.items()]
    for name, values in kinds.items():
        if len(counts := Counter(values.values())) > 1:
            shown = ", ".join(f"{value[:40]} ({rows:,})" for value, rows in counts.most_common(6))
            faults.append(f"it mixes {len(counts):,} entries of {name!r}: {shown}")
    if faults:
        raise HolderError(
            f"{source.path}: {target!r} is not one exact quantity: {'; '.join(faults)}. Set dataset.mixed_values=drop"
            " to use only the exact values of the commonest kind and unit, or dataset.mixed_values=keep to use all as"
            " exact values. In `holder evaluate` that is --mixed-values. For another choice, filter the file."
        )
