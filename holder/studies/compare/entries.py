"""What a comparison is made of: each model's scores, with the data, protocol and splits that they came from."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from holder.config.identity import differences
from holder.config.overrides import literal
from holder.config.schema import ProtocolConfig
from holder.runs.records import Record
from holder.studies.compare.paired import Paired, paired_test

# Two scores can be compared only if these are equal.
_SCORING = (
    *("protocol.name", "protocol.folds", "protocol.fractions", "protocol.inner_fraction"),
    *("trainer.limit_val_batches", "trainer.limit_test_batches"),
)
_SPLITTING = ("dataset.split", "dataset.split_column")
_OWN_SPLIT = ("zinc", "peptides", "ogb", "alignment")


@dataclass(frozen=True)
class Score:
    seed: int
    fold: int
    split: str  # equal for equal sets of scored graphs
    value: float


@dataclass(frozen=True)
class Entry:
    """One model on one dataset, with a record for each seed."""

    row: str
    column: str
    records: list[Record]
    settings: dict[str, Any] = field(default_factory=dict)  # those that tell it from the others
    scale: str = "full"
    same_as: str | None = None
    aliases: tuple[str, ...] = ()  # other names by which it can be chosen as the baseline

    @property
    def name(self) -> str:
        return f"{self.row}/{self.column}" if self.column else self.row

    @property
    def model(self) -> str:
        return model_of(self.records[0])

    @property
    def data(self) -> str:
        return _graphs_of(self.records[0])

    @property
    def metric(self) -> str:
        return str(self.records[0]["metric"])

    @property
    def values(self) -> list[float]:
        return [value for record in self.records for value in record["scores"]]

    def median(self, key: str) -> float:
        """Over seeds. A worker's first run is slow, as it loads the kernels."""
        return float(statistics.median(record[key] for record in self.records))


def model_of(record: Record) -> str:
    """The model's name; for model=mpnn, its aggregation's."""
    aggregation = record["settings"].get("aggregation.name")
    return str(aggregation.rpartition(".")[2] if record["model"] == "mpnn" and aggregation else record["model"])


def scores_of(entries: Sequence[Entry]) -> list[list[Score]]:
    """Each entry's scores. Splits are told apart by their hashes, or by their settings if a record has none."""
    hashed = all("splits" in record for entry in entries for record in entry.records)
    return [
        [
            Score(record["seed"], fold, record["splits"][fold] if hashed else _named_split(record, fold), value)
            for record in entry.records
            for fold, value in enumerate(record["scores"])
        ]
        for entry in entries
    ]


def _graphs_of(record: Record) -> str:
    """The hash of its data, less that of the attributes which only a user's model reads."""
    return str(record["data_hash"]).partition("-")[0]


def mismatch(one: Entry, other: Entry, *, whole: bool = False) -> str | None:
    """Why the two cannot be compared, if they cannot. They must share a split or, with `whole`, all their splits."""
    first, second = one.records[0], other.records[0]
    if len({_graphs_of(record) for record in (*one.records, *other.records)}) > 1:
        names = first["dataset"], second["dataset"]
        return f"different data ({' and '.join(names) if names[0] != names[1] else f'two versions of {names[0]}'})"
    changed = differences(first["settings"], second["settings"])
    for key in (*_SCORING, *(_SPLITTING if "splits" not in first or "splits" not in second else ())):
        if key in changed:
            return f"different protocols ({key} is {' and '.join(map(literal, changed[key]))})"
    if first.get("metric") != second.get("metric"):
        return f"different metrics ({first['metric']} and {second['metric']})"
    ours, theirs = ({score.split for score in scores} for scores in scores_of([one, other]))
    if not ours & theirs or (whole and ours != theirs):
        return "different splits (give them the same seeds, or one protocol.split_seed)"
    return None


def contrast(pairs: Sequence[tuple[Entry, Entry]]) -> tuple[Paired, bool] | None:
    """The test of first minus second, averaged over comparable pairs, and whether it ran over splits and not seeds.

    Seeds on one split are averaged first where there are several splits: they add no evidence about other data.
    """
    scores = scores_of([entry for pair in pairs for entry in pair])
    splits = set.intersection(*({score.split for score in each} for each in scores))
    over_splits = len(splits) > 1
    by_unit = [
        _means([(s.split if over_splits else s.seed, s.value) for s in each if s.split in splits]) for each in scores
    ]
    units = [unit for unit in by_unit[0] if all(unit in each for each in by_unit)]
    if not units:
        return None
    sides = list(zip(by_unit[::2], by_unit[1::2], strict=True))
    gaps = [statistics.fmean(ours[unit] - theirs[unit] for ours, theirs in sides) for unit in units]
    return paired_test(gaps, overlap(pairs[0][0].records[0]) if over_splits else 0.0), over_splits


def overlap(record: Record) -> float:
    """Scored graphs over the graphs that training and its choices saw."""
    settings = record["settings"]
    if "overlap" in record:
        return float(record["overlap"])
    if "protocol.name" in settings:
        return 1 / (int(settings.get("protocol.folds", ProtocolConfig.folds)) - 1)
    test = float(settings.get("protocol.fractions", ProtocolConfig().fractions)[2])
    return test / (1 - test)


def _named_split(record: Record, fold: int) -> str:
    settings = record["settings"]
    given = settings.get("dataset.source") in _OWN_SPLIT or "dataset.split_column" in settings
    if "protocol.name" not in settings and (given or "dataset.test_path" in record["sources"]):
        return "given"
    return f"{settings.get('protocol.split_seed', record['seed'])}.{fold}"


def _means(values: Sequence[tuple[object, float]]) -> dict[object, float]:
    groups: dict[object, list[float]] = {}
    for unit, value in values:
        groups.setdefault(unit, []).append(value)
    return {unit: statistics.fmean(group) for unit, group in groups.items()}
