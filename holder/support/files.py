"""Writes that a kill cannot leave half done, and locks between processes."""

import csv
import errno
import fcntl
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary file with the same suffix, which replaces `path` once the block has succeeded.

    The writer holds a lock on its temporary file. One that nobody holds was left by a killed process, and the next
    write in that folder removes it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(path.parent)
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    unlocked = temporary.with_name(f".new{temporary.name}")  # no other writer may take it for abandoned yet
    try:
        with unlocked.open("wb") as claim:
            with suppress(OSError):  # on a file system without locks, nothing is removed either
                fcntl.flock(claim, fcntl.LOCK_EX)
            unlocked.replace(temporary)
            yield temporary
            temporary.replace(path)
    except OSError as error:
        if error.filename in (str(temporary), str(unlocked)) or (error.errno in _NO_SPACE and error.filename is None):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove_abandoned(folder: Path) -> None:
    """Remove the temporary files of writers that were killed."""
    for path in folder.glob(".partial-" + "[0-9a-f]" * 12 + "*"):  # shorter names belong to writers that take no lock
        with suppress(OSError), path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def spreadsheet_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Numbers pass unchanged."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any] | Sequence[Any]]) -> None:
    """Stream rows, as mappings or in column order, into a CSV file. None and absent keys give empty cells."""
    with atomic_path(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(spreadsheet_text, columns))
        for row in rows:
            writer.writerow(map(spreadsheet_text, map(row.get, columns) if isinstance(row, Mapping) else row))


def locked(path: Path, timeout: float = -1) -> FileLock:
    """A lock on the file `path`, which the system releases when its holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(os.fspath(path), timeout=timeout)


def is_locked(path: Path) -> bool:
    try:
        with locked(path, timeout=0):
            return False
    except Timeout:
        return True
