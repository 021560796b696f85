"""Which entry is tested against which, and the effect of each setting of a grid."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from holder.config.overrides import literal
from holder.studies.compare.entries import Entry, contrast, mismatch
from holder.studies.compare.paired import Paired, holm

Pair = tuple[Entry, Entry]  # an entry and its reference
_DEFAULT = "default"


@dataclass(frozen=True)
class Test:
    """`pairs` of an entry and its reference, and their mean difference; or why there is none."""

    pairs: list[Pair]
    paired: Paired | None = None
    over_splits: bool = False
    adjusted: float | None = None
    obstacle: str = ""


def references(entries: Sequence[Entry], baseline: str | None) -> list[Pair]:
    """Each entry with its reference: in the baseline's row or column, or the baseline cell.

    With no baseline, that is the first of its column on the same data; or of its row, if only rows can be compared.
    """
    if baseline is None:
        ways = [_with_first(entries, lambda entry: entry.column), _with_first(entries, lambda entry: entry.row)]
        sound = [pairs for pairs in ways if pairs and not any(mismatch(*pair) for pair in pairs)]
        return sound[0] if sound else ways[0] or ways[1]
    chosen = [entry for entry in entries if entry.row == baseline]
    chosen = chosen or [entry for entry in entries if baseline in (entry.column, entry.name)]
    pairs = []
    for entry in entries:
        beside = [each for each in chosen if each.column == entry.column or each.row == entry.row]
        beside = beside or [each for each in chosen if each.data == entry.data]
        if beside and not any(entry is each for each in chosen):
            pairs.append((entry, beside[0]))
    return pairs


def against_baseline(entries: Sequence[Entry], baseline: str | None) -> list[Test]:
    """One test for each entry that is not the same experiment as its reference or as an earlier entry."""
    pairs: dict[tuple[int, int], Pair] = {}
    for entry, reference in references(entries, baseline):
        if entry.records[0] is not reference.records[0]:  # equivalent cells hold the same records
            pairs.setdefault((id(entry.records[0]), id(reference.records[0])), (entry, reference))
    return _adjusted([_test([pair]) for pair in pairs.values()])


def effects(entries: Sequence[Entry]) -> dict[tuple[str, str, str, str], Test]:
    """By model, setting, value and first value: the mean over all pairs of cells that differ in that setting alone."""
    groups: dict[tuple[str, str, str, str, str], list[Pair]] = {}
    for key, entry, reference in _neighbours([entry for entry in entries if not entry.same_as]):
        values = (_value(entry, key), _value(reference, key))
        groups.setdefault((entry.data, entry.records[0]["model"], key, *values), []).append((entry, reference))
    if all(len(pairs) == 1 for pairs in groups.values()):
        return {}  # no grid: the table of cells says it all
    several = len({data for data, *_ in groups}) > 1
    ordered = sorted(groups.items(), key=lambda item: item[0][:3])
    tests = _adjusted([_test(pairs) for _, pairs in ordered])
    return {
        (f"{model} on {pairs[0][0].records[0]['dataset']}" if several else model, key, value, first): test
        for ((_, model, key, value, first), pairs), test in zip(ordered, tests, strict=True)
    }


def _with_first(entries: Sequence[Entry], line: Callable[[Entry], str]) -> list[Pair]:
    first: dict[tuple[str, str], Entry] = {}
    pairs = [(entry, first.setdefault((line(entry), entry.data), entry)) for entry in entries]
    return [(entry, reference) for entry, reference in pairs if entry is not reference]


def _neighbours(entries: Sequence[Entry]) -> Iterator[tuple[str, Entry, Entry]]:
    """The pairs that differ in one setting, of which the second has the value that comes first for its model."""
    keys = dict.fromkeys(key for entry in entries for key in entry.settings)
    for key in (key for key in keys if key != "model" and not key.startswith(("dataset", "protocol"))):
        lines: dict[str, dict[str, Entry]] = {}
        first: dict[str, str] = {}
        for entry in entries:
            rest = sorted((name, repr(value)) for name, value in entry.settings.items() if name != key)
            model = entry.records[0]["model"]
            lines.setdefault(repr((entry.data, model, rest)), {})[_value(entry, key)] = entry
            first.setdefault(model, _value(entry, key))
        for line in lines.values():
            reference = line.get(first[next(iter(line.values())).records[0]["model"]])
            if reference is not None:
                yield from (
                    (key, e, reference) for e in line.values() if e is not reference and not mismatch(e, reference)
                )


def _value(entry: Entry, key: str) -> str:
    value: Any = entry.settings.get(key, _DEFAULT)
    return value if isinstance(value, str) else literal(value)


def _test(pairs: list[Pair]) -> Test:
    if obstacle := next(filter(None, (mismatch(*pair) for pair in pairs)), None):
        return Test(pairs, obstacle=obstacle)
    found = contrast(pairs)
    return Test(pairs, obstacle="no seed in common") if found is None else Test(pairs, *found)


def _adjusted(tests: Sequence[Test]) -> list[Test]:
    adjusted = holm([test.paired.p if test.paired else None for test in tests])
    return [replace(test, adjusted=p) for test, p in zip(tests, adjusted, strict=True)]
