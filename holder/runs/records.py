"""The small record of a finished trial: result.json in a run folder, and the same file in a study's records/."""

import hashlib
import json
import platform
import subprocess
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from statistics import fmean
from typing import Any

import holder
from holder.config.identity import migrate
from holder.runs.protocols import protocol_class
from holder.runs.scores import format_score
from holder.support.errors import HolderError

FORMAT = 1
Record = dict[str, Any]

# The keys that a stored file must have, with their types.
_NUMBER = int | float
_KEYS_BY_FILE: dict[str, dict[str, Any]] = {
    "run.json": {"data_hash": str},
    "study.json": {"study": str, "cells": dict},
    "fit.json": {
        **{"metric": str, "epoch": int, "scores": dict, "history": list, "parameters": int, "width": object},
        **{"backend": str, "code": str, "commit": object, "versions": dict, "device": str, "threads": int},
    },
}
_RESULT_KEYS: dict[str, Any] = {
    **{"kind": str, "metric": str, "mean": _NUMBER | None, "std": _NUMBER | None, "scores": list},
    **{"seed": int, "seconds": _NUMBER, "code": str, "commit": object, "device": str},
}
_TRAINING_KEYS: dict[str, Any] = {
    **{"model": str, "dataset": str, "data_hash": str, "protocol": str, "fits": list, "epochs": object},
    **{"validation": object, "parameters": int, "width": object, "seconds_per_epoch": _NUMBER},
    **{"backend": str, "threads": int, "recipe": object, "scale": object},
}

_PACKAGE = Path(holder.__file__).parent


def check_format(content: Any, path: object) -> dict[str, Any]:
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise HolderError(f"{path} was not written by holder: it has no format version.")
    if content["format"] > FORMAT:
        raise HolderError(f"{path} has format {content['format']}, and this holder reads up to {FORMAT}. Upgrade it.")
    return content


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content = check_format(json.loads(path.read_bytes()), path)
    except (OSError, UnicodeDecodeError, json.JSONDecodeError) as error:
        raise HolderError(f"{path} cannot be read ({error}). {_way_out(path)}") from None
    _check_keys(content, _KEYS_BY_FILE.get(path.name, {}), path)
    return content


def read_record(path: Path) -> Record:
    """A file that identifies a trial: run.json, or a result."""
    record = read_versioned(path)
    _check_keys(record, {"settings": dict, "sources": dict}, path)
    return {**record, "settings": migrate(record["settings"])}


def read_result(path: Path) -> Record:
    """The record of a finished trial, with every key that reports read."""
    record = read_record(path)
    _check_keys(record, _RESULT_KEYS, path)
    if record["kind"] == "train":
        _check_keys(record, _TRAINING_KEYS, path)
    return record


def _check_keys(content: dict[str, Any], types: Mapping[str, Any], path: Path) -> None:
    for key, kind in types.items():
        if key not in content:
            raise HolderError(f"{path} lacks the key {key!r}. {_way_out(path)}")
        if not isinstance(content[key], kind):
            raise HolderError(f"{path} has a value of the wrong type under {key!r}. {_way_out(path)}")


def _way_out(path: Path) -> str:
    if path.name == "run.json":  # nothing else says what the folder's checkpoints were trained on
        return "Restore it, or train again in another run_dir."
    return "Restore it, or remove it and repeat the command that made it."


@cache
def code_hash() -> str:
    """A hash of holder's own source."""
    digest = hashlib.sha256()
    for file in sorted(_PACKAGE.rglob("*.py")):
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:10]


@cache
def provenance() -> dict[str, Any]:
    """The code and the processor that make a record here."""
    versions = {name: metadata.version(name) for name in ("torch", "torch-geometric", "pytorch-lightning", "numba")}
    versions |= {"holder": holder.__version__, "python": platform.python_version()}
    return {"code": code_hash(), "commit": _commit(), "versions": versions, "device": _processor()}


def origin_of(*parts: Mapping[str, Any]) -> dict[str, Any]:
    """The `code`, `commit` and `device` behind all these parts of a run. Where they differ: "one and another"."""
    origin = {}
    for key in ("code", "commit", "device"):
        names = distinct_names(part.get(key) or "unknown" for part in parts)
        origin[key] = None if names == ["unknown"] else " and ".join(names)
    return origin


def distinct_names(origins: Iterable[str]) -> list[str]:
    """Each code, commit or device in these values of `origin_of`, once."""
    return list(dict.fromkeys(name for origin in origins for name in origin.split(" and ")))


def describe_score(record: Record) -> str:
    """The score in words, with the protocol that it came from."""
    if record["mean"] is None:
        return "no value could be measured"
    spread = record["std"] if len(record["scores"]) > 1 else None
    score = f"{record['metric']} {format_score(record['metric'], record['mean'], spread)}"
    return f"{score} ({describe_protocol(record)})" if "protocol" in record else score


def describe_protocol(record: Record) -> str:
    protocol, candidates = protocol_class(record["protocol"]), len(record["settings"].get("protocol.candidates", []))
    remark = f"the best of {candidates} settings on validation" if candidates else protocol.caveat(record)
    return f"{record['protocol']}: " + "; ".join(filter(None, [protocol.description, remark]))


def describe_constant_fits(record: Record) -> str:
    same = f"the same output for all scored {record.get('level', 'graph')}s"
    if not protocol_class(record["protocol"]).keeps_best_epoch:
        same += " at the last epoch, which may be later than the scored one"
    return f"{same}: training collapsed, or the model cannot tell them apart"


def describe_overlap(records: Iterable[Record]) -> list[str]:
    """For each dataset, what the scored graphs of these records share with training."""
    shares: dict[str, list[float]] = {}
    notes, level = [], "graph"
    for record in records:
        level = record.get("level", "graph")
        if "repeated" in record:
            shares.setdefault(record["dataset"], []).append(record["repeated"])
        if "seen" in record and record["seen"] != 0:
            known = f"{record['seen']} {level}s that it trained on are not scored"
            fact = "it may have trained on the scored graphs" if record["seen"] is None else known
            notes.append(f"{record['model']} on {record['dataset']} starts from a trained model: {fact}.")
    repeated = [f"{100 * fmean(own):.3g}% in {name}" for name, own in shares.items() if any(own)]
    first = [f"Scored {level}s that repeat a training {level}: {', '.join(repeated)}."] if repeated else []
    return [*first, *dict.fromkeys(notes)]


def _commit() -> str | None:
    if not (_PACKAGE.parent / ".git").exists():
        return _installed_commit()
    try:
        git = ["git", "--no-optional-locks", "-C", str(_PACKAGE.parent)]
        commit, changes = (
            subprocess.run([*git, *command], capture_output=True, text=True, check=True).stdout.strip()
            for command in (["rev-parse", "--short=10", "HEAD"], ["status", "--porcelain", "holder", "configs"])
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return f"{commit}-edited" if changes else commit


def _installed_commit() -> str | None:
    """The commit that pip noted, if it installed this copy from a git URL."""
    installed = next(iter(metadata.distributions(name="holder", path=[str(_PACKAGE.parent)])), None)
    source = json.loads((installed and installed.read_text("direct_url.json")) or "{}")
    return source.get("vcs_info", {}).get("commit_id", "")[:10] or None


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"CPU ({next(names, None) or platform.machine()})"
