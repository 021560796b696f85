"""What searches tried and chose, from their records: search.csv, search.md, the figure, and settings.md."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from holder.config.overrides import literal
from holder.runs.records import Record, describe_protocol
from holder.runs.reuse import CANDIDATES
from holder.runs.scores import format_score
from holder.support.files import write_csv
from holder.support.tables import Table

MAX_LISTED = 8  # values of a setting that an axis or a note names


@dataclass(frozen=True)
class Search:
    """One model's search on one dataset, with a record for each seed."""

    row: str
    column: str
    records: Sequence[Record]

    @property
    def name(self) -> str:
        return f"{self.row}/{self.column}" if self.column else self.row

    @property
    def candidates(self) -> list[dict[str, Any]]:
        return list(self.records[0]["settings"].get(CANDIDATES, []))

    def choices(self) -> dict[tuple[int, int], int]:
        """The chosen candidate, by seed and fold."""
        fits = ((each["seed"], fold, name) for each in self.records for fold, name in enumerate(each.get("fits", [])))
        return {(seed, fold): int(name.rpartition("-candidate")[2]) for seed, fold, name in fits}

    def validation(self, candidate: int) -> dict[tuple[int, int], float]:
        """Its scores by seed and fold. Records of earlier releases have none."""
        stored = {record["seed"]: record["search"][candidate] for record in self.records if "search" in record}
        return {(seed, fold): score for seed, scores in stored.items() for fold, score in enumerate(scores)}


def write_search(out: Path, title: str, searches: Sequence[Search], notes: Sequence[str] = ()) -> None:
    """All but the figure."""
    keys, rows = searched_keys(searches), []
    for search in searches:
        choices, metric = search.choices(), search.records[0]["metric"]
        for number, candidate in enumerate(search.candidates):
            values, scores = [_text(candidate, key) for key in keys], search.validation(number)
            rows += [
                [search.row, search.column, *place, number, *values, metric, scores.get(place), chosen == number]
                for place, chosen in choices.items()
            ]
    columns = ("row", "column", "seed", "fold", "candidate", *keys, "metric", "validation", "chosen")
    write_csv(out / "search.csv", columns, rows)
    _candidates_table(title, searches, notes).save(out / "search")
    _settings_table(title, searches, notes).save(out / "settings")


def searched_keys(searches: Sequence[Search]) -> list[str]:
    return list(dict.fromkeys(key for search in searches for candidate in search.candidates for key in candidate))


def _candidates_table(title: str, searches: Sequence[Search], notes: Sequence[str]) -> Table:
    keys, rows = searched_keys(searches), []
    for search in searches:
        choices, metric = search.choices(), search.records[0]["metric"]
        for number, candidate in enumerate(search.candidates):
            scores = search.validation(number).values()
            score = f"{format_score(metric, fmean(scores))} {metric}" if scores else "not recorded"
            marks = [f"{seed}:{fold}" for (seed, fold), chosen in choices.items() if chosen == number]
            rows.append([search.name, str(number), *(_text(candidate, key) for key in keys), score, ", ".join(marks)])
    header = ["", "candidate", *keys, "mean validation", "chosen in (seed:fold)"]
    return Table(f"{title}; what the search tried", header, rows, [*notes, *_how_chosen(searches)])


def _settings_table(title: str, searches: Sequence[Search], notes: Sequence[str]) -> Table:
    """For a paper's appendix."""
    keys, rows = searched_keys(searches), []
    for search in searches:
        chosen = [search.candidates[number] for number in search.choices().values()]
        counts = (Counter(_text(candidate, key) for candidate in chosen).most_common() for key in keys)
        cells = (", ".join(f"{value} ({count})" for value, count in own if value) for own in counts)
        rows.append([search.name, str(len(search.candidates)), *cells])
    tried = []
    for key in keys:
        values = _values(searches, key)
        spans = len(values) > MAX_LISTED and _are_numbers(values)
        listed = f"{len(values)} from {values[0]} to {values[-1]}" if spans else ", ".join(map(literal, values))
        tried.append(f"{key} {listed}")
    settings = [record["settings"] for search in searches for record in search.records]
    shared = [
        f"{key}={_text(settings[0], key)}"
        for key, value in settings[0].items()
        if key not in (*keys, CANDIDATES, "seed") and all(each.get(key) == value for each in settings)
    ]
    told = ["Each value is followed by the number of folds and seeds that chose it.", f"Tried: {'; '.join(tried)}."]
    told += [*_how_chosen(searches), f"In every run: {', '.join(shared)}."]
    return Table(f"{title}; the chosen settings", ["", "candidates", *keys], rows, [*notes, *told])


def _how_chosen(searches: Sequence[Search]) -> list[str]:
    records = [record for search in searches for record in search.records]
    notes = list(dict.fromkeys(f"Protocol {describe_protocol(record)}." for record in records))
    if any(record.get("chosen_by_loss") for record in records):
        notes.append("Where targets have unlike units, the validation loss chooses, and not this score.")
    return notes


def draw_search(stem: Path, title: str, searches: Sequence[Search]) -> None:
    """For each dataset and searched setting, each candidate's mean validation score against its value."""
    from holder.support.plots import is_for_paper, panels_by_data, plain

    if not (searches := [search for search in searches if search.validation(0)]):
        return
    keys, series = searched_keys(searches), [(each.row, each.column, each.records[0]) for each in searches]
    title += "" if is_for_paper() else "\nA filled marker was chosen in some fold"
    with panels_by_data(stem, title, series, len(keys), share_y=True) as placed:
        for search, (panels, style) in zip(searches, placed, strict=True):
            first, chosen = search.records[0], set(search.choices().values())
            panels[0].set_ylabel(plain(f"{first['dataset']}\nvalidation {first['metric']}"))
            for panel, key in zip(panels, keys, strict=True):
                values = _values(searches, key)
                is_range = len(values) > MAX_LISTED // 2 and _are_numbers(values)
                for number, candidate in enumerate(search.candidates):
                    if key in candidate:
                        place = candidate[key] if is_range else values.index(candidate[key])
                        fill = "full" if number in chosen else "none"
                        panel.plot(place, fmean(search.validation(number).values()), **style, ls="", fillstyle=fill)
                if not is_range:
                    panel.set_xticks(range(len(values)), [plain(literal(value)) for value in values])
                    panel.set_xlim(-0.5, len(values) - 0.5)
                elif values[-1] > 10 * values[0] > 0:
                    panel.set_xscale("log")
                panel.set_xlabel(plain(key))


def _values(searches: Sequence[Search], key: str) -> list[Any]:
    found = {repr(each[key]): each[key] for search in searches for each in search.candidates if key in each}
    values = list(found.values())
    return sorted(values) if _are_numbers(values) else values


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _text(settings: Mapping[str, Any], key: str) -> str:
    value = settings.get(key, "")
    return value if isinstance(value, str) else literal(value)
