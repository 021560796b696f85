"""From a study's cells to the trials that fill them."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from holder.config.compose import compose, is_setting, unknown_key
from holder.config.identity import describe_changes, differences, folder_name, key_of, settings_of, slug, sources_of
from holder.config.overrides import flatten, literal, to_overrides
from holder.config.registry import AGGREGATIONS
from holder.config.schema import Config, LoggerConfig
from holder.config.study.file import Cell, Study
from holder.config.study.lines import as_settings
from holder.config.user_classes import is_import_path, source_hash
from holder.runs.protocols import protocol_of
from holder.studies.spec.searches import with_search
from holder.support.errors import HolderError, unknown

QUICK = {
    "trainer.max_epochs": 2,
    "trainer.limit_train_batches": 2,
    "trainer.limit_val_batches": 2,
    "trainer.limit_test_batches": 2,
}
# Keys of a measurement's cell that are for the engine, and no argument of its function.
_ENGINE_KEYS = ("measure", "value", "seconds", "exclusive")


@dataclass(frozen=True)
class Trial:
    """A training run, or a call of the function `measure`, which may take a training config too."""

    seed: int
    config: Config | None
    measure: str | None
    arguments: dict[str, Any]
    sources: dict[str, str]
    exclusive: bool = False  # a timing, which runs while nothing else does
    seconds: float = 10.0  # a measurement's rough cost
    logger: LoggerConfig = field(default_factory=LoggerConfig)

    @property
    def settings(self) -> dict[str, Any]:
        settings = settings_of(self.config) if self.config else {}
        if self.measure is None:
            return settings
        arguments = {f"measure.{key}": value for key, value in self.arguments.items()}
        return {**settings, "measure": self.measure, "measure.seed": self.seed, **arguments}

    @property
    def key(self) -> str:
        return key_of(self.settings, self.sources)

    @property
    def name(self) -> str:
        if self.measure is None and self.config is not None:
            return folder_name(self.config, self.sources)
        return f"{slug(str(self.measure).rpartition(':')[2])}-{self.key}"

    def with_seed(self, seed: int) -> "Trial":
        return replace(self, seed=seed, config=self.config and replace(copy.deepcopy(self.config), seed=seed))


@dataclass(frozen=True)
class Plan:
    """A cell with a trial for each seed."""

    cell: Cell
    trials: list[Trial]
    cuts: list[str]  # how they differ from the study as it is written


def training_trial(config: Config, *, needs_data: bool = True) -> Trial:
    return Trial(config.seed, config, None, {}, sources_of(config, needs_data=needs_data), logger=config.logger)


def plan(study: Study, cell: Cell, overrides: Mapping[str, Any], quick: bool = False) -> Plan:
    """The trials of a cell. Each override reaches the cells that have its key. The data files may be absent."""
    whole = _trial(study, cell, {})
    changes = {**QUICK, **as_settings(study.quick)} if quick else {}
    if quick and whole.config and protocol_of(whole.config).has_folds:
        changes.setdefault("protocol.folds", 2)
    reference = _trial(study, cell, changes) if quick else whole
    trial = _trial(study, cell, {**changes, **overrides}) if overrides else reference
    cuts = describe_changes(differences(reference.settings, trial.settings))
    if quick and trial.config:
        del trial.config.protocol.candidates[2:]
    own_seeds = study.seeds[:1] if quick else study.seeds
    seeds = overrides.get("seed", own_seeds)
    seeds = seeds if isinstance(seeds, list) else [seeds]
    if not all(isinstance(seed, int) for seed in seeds):
        raise HolderError(f"A seed is a whole number, not {overrides['seed']!r}.")
    # The next seeds in turn only add evidence. Any other choice might have been picked for its results.
    further = range(max(own_seeds) + 1, max(own_seeds) + 1 + len(seeds) - len(own_seeds))
    if seeds != [*own_seeds, *further]:
        cuts.append(f"seeds {literal(seeds)} (not {literal(study.seeds)})")
    labels = [study.scale, trial.config.scale if trial.config else None]
    cuts = [*(["quick smoke run"] if quick else filter(None, labels)), *cuts]
    return Plan(cell, [trial.with_seed(seed) for seed in dict.fromkeys(seeds)], cuts)


def reaches(cell: Cell, key: str) -> bool:
    """Whether an override of `key` means something for the cell."""
    if "measure" not in cell.settings:
        return is_setting(key)
    trains = any(name.startswith("train.") for name in cell.settings)
    return key == "seed" or key in cell.settings or ((trains or key.startswith("logger")) and is_setting(key))


def check_reach(studies: Sequence[Study], overrides: Mapping[str, Any]) -> None:
    """Refuse an override that no cell would read."""
    cells = [cell for study in studies for cell in study.all_cells()]
    for key in overrides:
        if not any(reaches(cell, key) for cell in cells):
            if any(reaches(cell, "jobs") for cell in cells):
                raise unknown_key(key)
            raise unknown("setting", key, dict.fromkeys(key for cell in cells for key in cell.settings))


def picks(studies: Sequence[Study], pairs: Sequence[str]) -> dict[str, list[str]]:
    """The values of --only by key. A comma parts values, unless it is in a name. One that picks no cell is refused."""

    def exists(key: str, value: str) -> bool:
        return any(matches(study, cell, {key: [value]}) for study in studies for cell in study.all_cells())

    only: dict[str, list[str]] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise HolderError(f"--only takes KEY=VALUE, such as dataset=mutag, not {pair!r}.")
        values = [text] if key == "trial" or ("," in text and exists(key, text)) else text.split(",")
        for value in values:
            if key not in ("seed", "trial") and not exists(key, value):
                lines = f" The rows are {list(studies[0].rows)}, and the columns {list(studies[0].columns)}."
                raise HolderError(f"No cell matches --only {key}={value}.{lines if len(studies) == 1 else ''}")
        only.setdefault(key, []).extend(values)
    return only


def matches(study: Study, cell: Cell, only: Mapping[str, Sequence[str]]) -> bool:
    """Whether the cell has one of the wanted values under every key: its row, column, name, or any setting."""
    known = {key.removeprefix("train."): value for key, value in cell.settings.items()}
    known |= {"row": cell.row, "column": cell.column, "cell": cell.name}
    if any(key not in known for key in only) and (config := _trial(study, cell, {}).config):
        known = {**dict(flatten(asdict(config))), **known}
    values = {key: str(known.get(key, known.get(f"{key}.name"))).lower() for key in only}
    return all(values[key] in map(str.lower, wanted) for key, wanted in only.items())


def _trial(study: Study, cell: Cell, changes: Mapping[str, Any]) -> Trial:
    changes = {key: value for key, value in changes.items() if key != "seed" and reaches(cell, key)}
    if "seed" in cell.settings:
        raise HolderError(f"{study.path} sets `seed` in the cell {cell.name}. List the study's `seeds` instead.")
    try:
        if "measure" not in cell.settings:
            settings = {**cell.settings, **changes}
            return training_trial(with_search(study, cell_config(study, settings), settings), needs_data=False)
        own = {key: changes.get(key, value) for key, value in cell.settings.items() if not key.startswith("train.")}
        train = {key.removeprefix("train."): value for key, value in cell.settings.items() if key not in own}
        config = cell_config(study, train | {k: v for k, v in changes.items() if k not in own}) if train else None
        arguments = {key: value for key, value in own.items() if key not in _ENGINE_KEYS}
        arguments |= _own_aggregation(study, arguments.get("aggregation"))
        sources = sources_of(config, needs_data=False) if config else {}
        if is_import_path(outside := str(arguments.get("aggregation"))):
            sources[outside] = source_hash(outside, python_path(study)) or ""
        exclusive, seconds = own.get("exclusive", False), own.get("seconds", Trial.seconds)
        logging = {key: value for key, value in changes.items() if key.startswith("logger")}
        logger = cell_config(study, logging).logger if logging else LoggerConfig()
        return Trial(0, config, own["measure"], arguments, sources, exclusive, seconds, logger)
    except HolderError as error:
        raise type(error)(f"In the cell {cell.name} of {study.name}: {error}") from None


def _own_aggregation(study: Study, name: Any) -> dict[str, Any]:
    """A measurement's arguments for an aggregation that the user's config folder gives a short name."""
    if not isinstance(name, str) or name in AGGREGATIONS or is_import_path(name):
        return {}
    own = cell_config(study, {"model": "mpnn", "aggregation": name}).aggregation
    return {"aggregation": own.name} | ({"options": own.options} if own.options else {})


def python_path(study: Study) -> list[str]:
    """Where a study's own classes and functions are looked for."""
    return [str(path) for path in (Path.cwd(), *(part for folder in study.folders for part in (folder, folder.parent)))]


def cell_config(study: Study, settings: Mapping[str, Any]) -> Config:
    settings = dict(settings)
    for key in ("dataset.path", "dataset.test_path", "protocol.search", "init_from"):
        if settings.get(key) and (beside := study.path.parent / str(settings[key])).exists():
            settings[key] = str(beside.resolve())
    return copy.deepcopy(_composed(tuple(to_overrides(settings)), tuple(study.folders)))


@cache
def _composed(overrides: tuple[str, ...], folders: tuple[Path, ...]) -> Config:
    return compose(overrides, folders, reuse=True)
