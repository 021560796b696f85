"""From a config to its dataset, and to the parts of it that a fold uses."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor

from holder.config.checks import DATASET_KEYS, OWN_DATA
from holder.config.compose import from_dict
from holder.config.identity import sources_of
from holder.config.schema import Config, EncodingConfig
from holder.data import splits
from holder.data.dataset import GraphDataset
from holder.support.errors import HolderError
from holder.support.workers import Report

if TYPE_CHECKING:
    from holder.data.user.dataset import UserData


@dataclass(frozen=True)
class LoadedData:
    dataset: GraphDataset
    hash: str
    user: "UserData | None" = None  # the rows behind the graphs, for dataset=file


def split_seed(config: Config) -> int:
    return config.seed if config.protocol.split_seed is None else config.protocol.split_seed


def load_data(config: Config, skipped: Path | None = None) -> LoadedData:
    """The dataset with its positional encoding. A process keeps the last two that it loaded.

    The rows of a user's file that cannot be used are listed in the file `skipped`.
    """
    if config.dataset.source == "memory":
        raise HolderError("This run's graphs were handed to holder.fit, and are not stored. Give them again.")
    options = {key: getattr(config.dataset, key) for key in DATASET_KEYS[config.dataset.source]}
    options = {key: value for key, value in options.items() if value is not None}
    if config.dataset.source == "file":
        options |= {**split_options(config), "report": skipped and str(skipped)}
    data = _load(config.dataset.source, json.dumps([options, asdict(config.encoding), sources_of(config)]))
    return _in_scaffolds(data) if _has_scaffold_folds(config) else data


def split_options(config: Config) -> dict[str, Any]:
    """How a user's data are split as they are read. Folds are drawn later, by `parts_of`."""
    split = config.dataset.split if config.protocol.name == "holdout" else "none"
    return {"split": split, "fractions": config.protocol.fractions, "seed": split_seed(config)}


def encoded_data(data: LoadedData, encoding: EncodingConfig) -> LoadedData:
    if encoding.kind is None:
        return data
    from holder.data.encodings import with_encoding

    return replace(data, dataset=with_encoding(data.dataset, encoding.kind, encoding.size))


def prepare(config: dict[str, Any], report: Report) -> str:
    """A worker's job: put a config's data into the cache, and give their hash."""
    return load_data(from_dict(config)).hash


def parts_of(config: Config, dataset: GraphDataset, fold: int) -> dict[str, Tensor]:
    """The graphs of "train", "val" and, but for the protocol xu, "test"."""
    protocol, seed = config.protocol, split_seed(config)
    if protocol.name == "holdout":
        published = dataset.split and config.dataset.source not in OWN_DATA
        if published and protocol.fractions != Config().protocol.fractions:
            raise HolderError(f"{dataset.name} has its own split, so protocol.fractions has no meaning. Leave it out.")
        return dataset.split or splits.holdout(dataset, protocol.fractions, seed)
    if _has_scaffold_folds(config):
        from holder.data.user.splits import scaffold_fold

        inner = protocol.inner_fraction if protocol.name == "nested" else None
        return scaffold_fold(dataset, protocol.folds, fold, inner, seed)
    rest, held_out = splits.k_fold(dataset, protocol.folds, seed)[fold]
    if protocol.name == "xu":
        return {"train": rest, "val": held_out}
    train, val = splits.split_off(dataset, rest, protocol.inner_fraction, seed)
    return {"train": train, "val": val, "test": held_out}


def _has_scaffold_folds(config: Config) -> bool:
    return config.dataset.split == "scaffold" and config.protocol.name != "holdout"


def _in_scaffolds(data: LoadedData) -> LoadedData:
    if data.user is None or data.user.scaffolds is None:
        raise HolderError(
            f"Scaffold folds need SMILES or SDF, and {data.dataset.name} has neither. Use dataset.split=kfold."
        )
    return replace(data, dataset=replace(data.dataset, units=data.user.scaffolds))


def split_hashes(config: Config, dataset: GraphDataset, folds: int) -> list[str]:
    """For each fold, a hash of which graphs are scored. Comparisons pair scores by it."""
    scored = (parts.get("test", parts["val"]) for parts in (parts_of(config, dataset, fold) for fold in range(folds)))
    return [hashlib.sha256(part.long().sort().values.numpy().tobytes()).hexdigest()[:8] for part in scored]


@lru_cache(maxsize=2)
def _load(source: str, key: str) -> LoadedData:
    options, encoding, _ = json.loads(key)
    user = None
    if source == "file":
        from holder.data.user.moleculenet import fetch_table
        from holder.data.user.dataset import load_file

        name, report = options.pop("name", None), options.pop("report")
        options |= {"path": fetch_table(name)} if name else {}
        user = load_file(**options, report=report and Path(report))
        user = replace(user, dataset=replace(user.dataset, name=name)) if name else user
    dataset = user.dataset if user else _named(source, options)
    return encoded_data(LoadedData(dataset, dataset.store.digest()[:16], user), EncodingConfig(**encoding))


def _named(source: str, options: dict[str, Any]) -> GraphDataset:
    # Each source is imported when it is asked for, with the libraries that only it needs.
    if source == "tu":
        from holder.data.sources.tu import load_tu

        return load_tu(**options)
    if source == "peptides":
        from holder.data.sources.peptides import load_peptides

        return load_peptides(options["name"])
    if source == "zinc":
        from holder.data.sources.zinc import load_zinc

        return load_zinc()
    if source == "ogb":
        from holder.data.sources.ogb import load_ogb

        return load_ogb(**options)
    if source == "alignment":
        from holder.data.sources.pairs import alignment_pairs

        return alignment_pairs(**{key.removesuffix("_pairs"): value for key, value in options.items()})
    from holder.data.sources.synthetic import eps_trees, equal_moments

    return eps_trees(**options) if source == "eps_trees" else equal_moments(**options)
