"""The checks that every command makes on a place to write to, before its work begins.

No output may destroy an input, or a file of any stored run or study. An earlier output may be replaced, and the user
is told. Write through holder.support.files, which leaves the earlier output whole if the write fails.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from holder.support.console import say
from holder.support.errors import HolderError

SEARCH_FILES = (*(f"search.{end}" for end in ("csv", "md", "tex", "png", "pdf")), "settings.md", "settings.tex")
# The files that the built-in studies, their figures and sweeps write at the top of a study's folder.
STUDY_FILES = (
    *("results.csv", "verdicts.csv", "folds.csv", "points.csv", "fits.csv", "nodes.csv", "figure8.csv", "cells.json"),
    *(f"{stem}.{end}" for stem in ("table", "ranking", "comparison", "effects", "ratios") for end in ("md", "tex")),
    *(f"{stem}.csv" for stem in ("ranking", "comparison", "effects", "ratios")),
    *(f"{stem}.{end}" for stem in ("plot", "heatmap", "cost", "pair", "figure8") for end in ("png", "pdf")),
    *("summary.md", "summary.tex", "summary.csv", "ranks.png", "ranks.pdf", "report.tex"),
    *("learning_curves.png", "learning_curves.pdf"),
    *SEARCH_FILES,
)
# The names that a run or a study writes in its folder. They are refused even before they exist.
_RESERVED = {
    "run": (
        *("run.json", "config.yaml", "result.json", "fits", "locks", "wandb", "previous", "log.txt", "failure.txt"),
        *("earlier", "tensorboard", *SEARCH_FILES),
        *("metrics.csv", "predictions.csv", "skipped.csv", "curves.png", "parity.png", "roc.png", "confusion.png"),
    ),
    "study": ("study.json", "records", "trials", "previous", "slurm", "paper", *STUDY_FILES),
}


def check_destination(path: Path, suffix: str, keep: Iterable[Path] = ()) -> Path:
    """`path`, if a `suffix` file can be written there without loss. `keep` are the inputs: files or folders."""
    path = path.expanduser()
    if path.is_dir():
        raise HolderError(f"{path} is a folder. Name a file, such as {path / f'result{suffix}'}.")
    _check_file(path, list(keep))
    if path.suffix.lower() != suffix:
        raise HolderError(f"{path} would hold a {suffix} file. End its name in {suffix}.")
    if path.exists():
        say(f"{path} exists, and will be replaced once the new file is complete.")
    return path


def check_folder(folder: Path, names: Iterable[str], keep: Iterable[Path] = ()) -> Path:
    """`folder`, if the files `names` can be written in it without loss. `keep` are the inputs: files or folders."""
    folder, keep = folder.expanduser(), list(keep)
    if folder.is_file():
        raise HolderError(f"{folder} is a file. Name a folder.")
    paths = [folder / name for name in names]
    for path in paths:
        if path.is_dir():
            raise HolderError(f"{path} is a folder, where a file would be written. Choose another folder.")
        _check_file(path, keep)
    if earlier := [path.name for path in paths if path.exists()]:
        say(f"In {folder}, these will be replaced once the new files are complete: {', '.join(earlier)}.")
    return folder


def check_not_input(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a `path` that is one of the inputs under any name, or a file in a folder of input files."""
    if not path.exists():
        return
    for kept in map(Path.expanduser, inputs):
        if not kept.exists():
            continue
        if path.samefile(kept):
            raise HolderError(f"Writing to {path} would overwrite {kept}, which is needed. Choose another name.")
        if path.resolve().is_relative_to(kept.resolve()) and _stored_kind(kept) is None:
            raise HolderError(f"Writing to {path} would overwrite a file of the input {kept}. Choose another name.")


def check_not_stored(path: Path) -> None:
    """Refuse a `path` that belongs to a stored run or study. Other names in such a folder are free."""
    for place in dict.fromkeys([path.resolve(), path.parent.resolve() / path.name]):  # a link, and what it points to
        for folder in place.parents:
            if (kind := _stored_kind(folder)) is None:
                continue
            name = place.relative_to(folder).parts[0]
            # A user's figures choose their own names, so every file at the top of its folder counts.
            drawn = kind == "study" and (folder / name).is_file()
            if drawn or name in _RESERVED[kind]:
                raise HolderError(
                    f"Writing to {path} would overwrite a file of the {kind} in {folder}. Choose another place."
                )
            break


def _check_file(path: Path, inputs: list[Path]) -> None:
    check_not_input(path, inputs)
    check_not_stored(path)
    parent = next(parent for parent in path.absolute().parents if parent.exists())
    if not parent.is_dir():
        raise HolderError(f"Cannot write {path}: {parent} is a file. Choose another place.")
    for needed in (parent, path):
        if needed.exists() and not os.access(needed, os.W_OK):
            raise HolderError(f"Cannot write {path}: {needed} is read-only. Choose another place.")


def _stored_kind(folder: Path) -> str | None:
    """Whether holder keeps a "run" or a "study" in this folder. Another program's run.json does not count."""
    for kind in _RESERVED:
        marker = folder / f"{kind}.json"
        if not marker.is_file():
            continue
        try:
            content = json.loads(marker.read_bytes())
        except (OSError, ValueError):
            return kind  # damaged, and the files beside it may be all that is left
        if isinstance(content, dict) and "format" in content:
            return kind
    return None
