"""Files of tensors and plain containers, which load with `weights_only=True`."""

import pickle
from pathlib import Path
from typing import IO, Any

import torch

from holder.runs.records import FORMAT, check_format
from holder.support.errors import HolderError
from holder.support.files import atomic_path


def save_checkpoint(path: Path, content: dict[str, Any]) -> None:
    with atomic_path(path) as temporary:
        torch.save({"format": FORMAT, **content}, temporary)


def load_checkpoint(path: Path, stream: IO[bytes] | None = None) -> dict[str, Any]:
    """Read `path`, or the `stream` that it names."""
    try:
        return check_format(torch.load(stream or path, map_location="cpu", weights_only=True), path)
    except (OSError, EOFError, RuntimeError, KeyError, IndexError, pickle.UnpicklingError):
        raise HolderError(
            f"{path} is missing or damaged, or holds more than tensors and plain values. Restore it, or train again."
        ) from None
