"""Files of tensors and plain containers, which load with `weights_only=True`.

torch.save writes a zip file with a CRC-32 for each entry, and torch.load does not check them. We do.
"""

import io
import pickle
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import torch

from holder.runs.records import FORMAT, check_format
from holder.support.console import say
from holder.support.errors import HolderError
from holder.support.files import atomic_path

LAST, PREVIOUS = "last.ckpt", "previous.ckpt"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)
_FOLDER_ATTRIBUTE = 0x10  # torch leaves a tensor uninitialised if its entry has this flag, which no CRC covers


class DamagedCheckpointError(HolderError):
    """The file's bytes are not those that were written."""


def save_checkpoint(path: Path, content: dict[str, Any]) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(checkpoint_bytes(content))


def checkpoint_bytes(content: dict[str, Any]) -> bytes:
    """A checkpoint in memory. When torch writes a file itself, it reports a full disk as an internal error."""
    stream, users_choice = io.BytesIO(), torch.serialization.get_crc32_options()
    torch.serialization.set_crc32_options(True)
    try:
        torch.save({"format": FORMAT, **content}, stream)
    finally:
        torch.serialization.set_crc32_options(users_choice)
    return stream.getvalue()


def load_checkpoint(path: Path, stream: IO[bytes] | None = None) -> dict[str, Any]:
    """Read `path`, or the `stream` that it names."""
    try:
        data = io.BytesIO(stream.read() if stream else path.read_bytes())
    except FileNotFoundError:
        raise HolderError(f"{path} is missing. {_way_out(path)}") from None
    if not _is_intact(data):
        raise DamagedCheckpointError(f"{path} is damaged: its bytes fail their checksum. {_way_out(path)}")
    data.seek(0)
    try:
        content = torch.load(data, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise HolderError(f"{path} holds more than tensors and plain values, so holder does not load it.") from None
    except (EOFError, RuntimeError, LookupError, ValueError):
        raise DamagedCheckpointError(f"{path} is damaged: torch cannot read it. {_way_out(path)}") from None
    return check_format(content, path)


def save_progress(directory: Path, state: dict[str, Any]) -> None:
    """Save what a fit resumes from. Until `state["finished"]`, the checkpoint before it is kept as a fallback."""
    last, previous = directory / LAST, directory / PREVIOUS
    with atomic_path(last) as temporary:
        temporary.write_bytes(checkpoint_bytes(state))
        if last.exists():
            last.replace(previous)
    if state.get("finished"):
        previous.unlink(missing_ok=True)


def load_progress(directory: Path) -> dict[str, Any] | None:
    """The newest state of `save_progress` that is not damaged. None means that the fit starts at its first epoch."""
    damaged = []
    for path in filter(Path.exists, (directory / LAST, directory / PREVIOUS)):
        try:
            state = load_checkpoint(path)
        except DamagedCheckpointError:
            damaged.append(path)
            continue
        if damaged:
            say(f"{damaged[0]} is damaged. Training resumes from the checkpoint before it.")
        return state
    if damaged:
        say(f"{damaged[0]} is damaged, and there is no good checkpoint before it. This fit trains from its start.")
    return None


def _is_intact(data: IO[bytes]) -> bool:
    try:
        with zipfile.ZipFile(data) as archive:
            entries = archive.infolist()
            # torch never compresses, so an entry cannot unpack to more than the file's size.
            stored = all(entry.compress_type == zipfile.ZIP_STORED for entry in entries)
            files = not any(entry.external_attr & _FOLDER_ATTRIBUTE for entry in entries)
            return stored and files and archive.testzip() is None
    except _ZIP_ERRORS:
        return False


def _way_out(path: Path) -> str:
    if path.name == LAST or not path.with_name(LAST).exists():
        return "Restore it, or train again in another run_dir."
    return (
        "Restore it. Or remove the fit.json beside it and the run's result.json, and repeat the run's command, "
        f"which makes it again from {LAST}."
    )
