"""Refusing a place to write to, before the work begins."""

from collections.abc import Iterable
from pathlib import Path

from holder.support.errors import HolderError


def check_destination(path: Path, suffix: str, keep: Iterable[Path] = ()) -> Path:
    """`path`, if it can become a `suffix` file and is none of the files to `keep`, under whatever name."""
    path = path.expanduser()
    if path.is_dir():
        raise HolderError(f"{path} is a folder. Name a file, such as {path / f'result{suffix}'}.")
    for kept in map(Path.expanduser, keep):
        if path.exists() and kept.exists() and path.samefile(kept):
            raise HolderError(f"Writing to {path} would overwrite {kept}, which is needed. Choose another name.")
    if path.suffix.lower() != suffix:
        raise HolderError(f"{path} would hold a {suffix} file. End its name in {suffix}.")
    return path
