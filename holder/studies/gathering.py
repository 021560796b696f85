"""The entries of `holder compare`: finished runs and studies, found in folders and given names."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from holder.config.identity import FILES, differences, key_of
from holder.config.locations import read_yaml
from holder.config.study.lines import label
from holder.config.user_classes import is_unchanged
from holder.runs.records import Record, read_record, read_versioned
from holder.studies.compare.comparison import references
from holder.studies.compare.edge_features import check_all_read, should_read_edge_features
from holder.studies.compare.entries import Entry, mismatch, model_of
from holder.studies.report.study_comparison import INDEX
from holder.studies.run.folder import StudyFolder
from holder.studies.run.sources import stale_mark
from holder.support.console import say
from holder.support.errors import HolderError, unknown

_FIELDS = (
    *("model", "dataset", "metric", "protocol", "scores", "seed", "data_hash", "parameters", "seconds_per_epoch"),
    *("device", "threads", "code"),
)


def gather(paths: Sequence[Path], baseline: str | None) -> tuple[list[Entry], str | None]:
    """The entries, all fit to be compared, and the name of the baseline among them.

    Runs that differ in the seed alone are one entry. Only a study's columns may hold different data.
    """
    studies, runs, stated = list[list[Entry]](), list[tuple[Path, Record]](), []
    for folder in dict.fromkeys(found for path in paths for found in _folders(path)):
        if (folder / INDEX).exists():
            index = read_versioned(folder / INDEX)
            try:
                studies.append(_cells(folder, index))
                stated.append(index["baseline"])
            except KeyError as error:
                raise HolderError(
                    f"{folder / INDEX} lacks the key {error}. Its study's --render writes it again."
                ) from None
        elif (folder / "result.json").exists():
            runs.append((folder, _checked(folder, read_record(folder / "result.json"))))
        else:
            records = StudyFolder(folder).records().values()
            runs += [(folder, _checked(folder, record)) for record in records if record.get("kind") == "train"]
    sources = [*filter(None, studies), *([entry] for entry in _runs(runs))]
    if not sources:
        raise HolderError("These folders hold no finished training run. Give those of `holder train` or `reproduce`.")
    entries = _joined(sources)
    if baseline is None:
        baseline = next((name for name in stated if any(name in (e.row, e.column, e.name) for e in entries)), None)
    else:
        baseline = _baseline(entries, baseline)
    for entry, reference in references(entries, baseline):
        _require_comparable(entry, reference)
    level = [e for e in entries if should_read_edge_features(e.records[0].get("recipe"), e.records[0]["settings"])]
    for data in dict.fromkeys(entry.data for entry in level):
        check_all_read({e.name: e.records[0].get("reads_edge_features") for e in level if e.data == data})
    return entries, baseline


def _folders(path: Path) -> list[Path]:
    if path.name == "result.json" and path.is_file():
        path = path.parent
    if not path.is_dir():
        raise HolderError(f"{path} is not a folder. Give run folders, study folders, or folders that hold them.")
    if (path / "run.json").exists() and not (path / "result.json").exists():
        raise HolderError(f"The run in {path} has not finished. Run its command again, or leave it out.")
    if not (found := list(_walk(path.resolve()))):
        raise HolderError(f"{path} holds no finished run: there is no result.json or records/ in or below it.")
    return found


def _walk(root: Path) -> Iterator[Path]:
    for folder, below, files in os.walk(root):
        if "result.json" in files or any(Path(folder).glob("records/*.json")):
            below.clear()
            yield Path(folder)
        elif "run.json" in files:
            below.clear()
            say(f"The run in {folder} has not finished, and is left out.")
        below[:] = sorted(name for name in below if not name.startswith(".") and name != "previous")


def _checked(folder: Path, record: Record) -> Record:
    if missing := [key for key in _FIELDS if key not in record]:
        raise HolderError(f"A result in {folder} is incomplete: it lacks the key {missing[0]!r}. Leave it out.")
    scores = record["scores"] if isinstance(record["scores"], list) else []
    if not scores or not all(isinstance(score, int | float) and abs(score) < float("inf") for score in scores):
        raise HolderError(f"A result in {folder} is incomplete, or has a score that is no number. Leave it out.")
    return record


def _cells(folder: Path, index: dict[str, Any]) -> list[Entry]:
    records, entries = StudyFolder(folder).records(), []
    for cell in index["cells"]:
        if not all(key in records for key in cell["trials"]):
            raise HolderError(f"{folder} has lost records of {cell['row']}. Run its study again, or use --render.")
        own = [_checked(folder, records[key]) for key in cell["trials"]]
        aliases, roots = (folder.name, str(folder)), [str(folder / root) for root in index.get("roots", [])]
        scale = _scale([cell["scale"], *(mark for mark in _stale(own[0], roots) if mark not in cell["scale"])])
        entries.append(Entry(cell["row"], cell["column"], own, cell["settings"], scale, cell["same_as"], aliases))
    return entries


def _runs(runs: Sequence[tuple[Path, Record]]) -> list[Entry]:
    groups: dict[tuple[str, str, int], dict[int, tuple[Path, Record]]] = {}
    for folder, record in runs:
        key = key_of(_unseeded(record), record["sources"])
        for repeat in range(len(runs)):  # the same seed with another result is another entry
            group = groups.setdefault((key, record["data_hash"], repeat), {})
            if group.setdefault(record["seed"], (folder, record))[1]["scores"] == record["scores"]:
                break
    firsts = [next(iter(group.values()))[1] for group in groups.values()]
    entries = []
    for first, group in zip(firsts, groups.values(), strict=True):
        folders, records = zip(*(group[seed] for seed in sorted(group)), strict=True)
        model = model_of(first)
        own = _distinctive(first, [other for other in firsts if model_of(other) == model])
        name = f"{model} {label(own)}".strip() if len(own) <= 4 else f"{model} {folders[0].name}"
        limited = any(key.startswith("trainer.limit_") for key in first["settings"])
        scale = _scale(
            [first.get("scale"), "only some batches" if limited else None, *_stale(first, _roots(folders[0]))]
        )
        aliases = tuple(text for folder in folders for text in (folder.name, str(folder)))
        entries.append(Entry(name, "", list(records), own, scale, None, aliases))
    return entries


def _scale(remarks: Sequence[str | None]) -> str:
    return "; ".join(remark for remark in remarks if remark and remark != "full") or "full"


def _roots(folder: Path) -> list[str]:
    return list(read_yaml(folder / "config.yaml").get("python_path", [])) if (folder / "config.yaml").exists() else []


def _stale(record: Record, roots: Sequence[str]) -> Iterator[str]:
    """A remark for each class of the user's whose source is still there, and has changed since the run."""
    for name, then in record["sources"].items():
        with suppress(HolderError):
            if name not in FILES and not is_unchanged(name, [*roots, str(Path.cwd())], then):
                yield stale_mark(name)


def _unseeded(record: Record) -> dict[str, Any]:
    return {key: value for key, value in record["settings"].items() if key != "seed"}


def _distinctive(record: Record, peers: Sequence[Record]) -> dict[str, Any]:
    """The record's values of the settings that are not the same for all `peers`."""
    own = {
        key: value for other in peers for key, (value, _) in differences(_unseeded(record), _unseeded(other)).items()
    }
    if "protocol.candidates" in own:
        own["search"] = len(own.pop("protocol.candidates") or [])
    if any(_unseeded(other) == _unseeded(record) and other["sources"] != record["sources"] for other in peers):
        own["source"] = key_of({}, record["sources"])[:6]
    return dict(sorted(own.items()))


def _joined(sources: Sequence[list[Entry]]) -> list[Entry]:
    """All entries under the columns of the study with the most datasets, each with a name of its own."""
    main = max(sources, key=lambda entries: len({entry.data for entry in entries}))
    columns = list(dict.fromkeys(entry.column for entry in main))
    entries = []
    for source in sources:
        for entry in source:
            if source is not main:
                fitting = [each for each in main if not mismatch(each, entry)]
                if not fitting:
                    _require_comparable(entry, next((each for each in main if each.data == entry.data), main[0]))
                several = len({each.column for each in source if each.data == entry.data}) > 1
                if entry.column not in {each.column for each in fitting}:
                    row = f"{entry.row} {entry.column}" if several else entry.row
                    entry = replace(entry, row=row, column=fitting[0].column if fitting else columns[0])
            entries.append(entry)
    counts, seen = Counter(entry.name for entry in entries), Counter[str]()
    for place, entry in enumerate(entries):
        if counts[entry.name] > 1:
            named = replace(entry, row=f"{entry.row} ({entry.aliases[0]})")
            seen[named.name] += 1
            entries[place] = named if seen[named.name] == 1 else replace(named, row=f"{named.row} {seen[named.name]}")
    return entries


def _require_comparable(entry: Entry, reference: Entry) -> None:
    if reason := mismatch(reference, entry):
        one, other = (f"{each.row} in {each.aliases[1]}" for each in (reference, entry))
        raise HolderError(f"{one} and {other} have {reason}. Compare them separately, or run them alike.")


def _baseline(entries: Sequence[Entry], name: str) -> str:
    """The row, column or cell that is called `name`, or the row of that model or folder."""
    if any(name in (entry.row, entry.column, entry.name) for entry in entries) and name:
        return name
    wanted = {name.lower(), str(Path(name).resolve()).lower()}
    for names in (lambda e: (e.row, *e.aliases), lambda e: (e.model, e.records[0]["model"])):
        rows = dict.fromkeys(entry.row for entry in entries if wanted & set(map(str.lower, names(entry))))
        if len(rows) == 1:
            return next(iter(rows))
        if rows:
            raise HolderError(f"--baseline {name} fits several rows. Choose from: {', '.join(rows)}.")
    raise unknown("baseline", name, dict.fromkeys(entry.row for entry in entries))
