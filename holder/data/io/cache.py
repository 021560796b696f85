"""The cache: publishers' files under raw/, and the tensors made from them under prepared/."""

import hashlib
import json
import os
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import torch
from filelock import Timeout
from platformdirs import user_cache_path
from torch import Tensor

from holder.data.io.download import download
from holder.support.console import say
from holder.support.errors import HolderError, MissingDataError
from holder.support.files import atomic_path, locked, write_text

# Raise this when a prepared file's layout changes, or what any reader makes of the same source.
FORMAT = 2


@dataclass(frozen=True)
class RemoteFile:
    """A publisher's file. `check` reads a copy, and raises HolderError if it is not that file."""

    name: str
    urls: tuple[str, ...]
    md5: str | None = None
    check: Callable[[Path], object] | None = None
    read_again: bool = False  # nothing is prepared from it, so a mirror folder's copy goes into the cache too
    other_md5: str | None = None  # of another published form of the file, which its reader takes too


def cache_dir() -> Path:
    """HOLDER_DATA, or else the user's cache folder."""
    return Path(os.environ.get("HOLDER_DATA") or user_cache_path("holder")).expanduser().absolute()


def fetch(file: RemoteFile) -> Path:
    """A checked copy of the file: from the cache, from HOLDER_MIRROR, or else from its publisher.

    A damaged copy in the cache is fetched again. The user may have put it there, so it is renamed and never deleted.
    """
    path = cache_dir() / "raw" / file.name
    if not path.is_file():
        return _obtain(file, path)
    if (fault := _fault(file, path)) is None:
        return path
    say(f"{path} is damaged, and is fetched again. {fault}")
    try:
        return _obtain(file, path)
    except MissingDataError as error:
        raise HolderError(f"{_unusable(file, path, fault)}\n{error}") from None


def _obtain(file: RemoteFile, path: Path) -> Path:
    """The file from a mirror folder, or downloaded to `path`."""
    mirror, urls, tried = os.environ.get("HOLDER_MIRROR", ""), list(file.urls), ""
    if mirror.lower().startswith(("http://", "https://")):
        urls.insert(0, f"{mirror.rstrip('/')}/{quote(file.name)}")
    elif mirror:
        folder = Path(mirror.removeprefix("file://")).expanduser()
        for parent, subfolders, names in os.walk(folder, followlinks=True):
            subfolders.sort()
            if file.name in names:
                return _from_mirror(file, Path(parent, file.name), path)
        tried = f"\n  HOLDER_MIRROR={mirror}: {'not there' if folder.is_dir() else 'no such folder'}"

    with _locked(path), _write_errors():
        if path.is_file() and not _fault(file, path):  # another process has fetched it meanwhile
            return path
        for url in urls:
            try:
                with _entering(path) as temporary:
                    download(url, temporary, file.name)
                    _verify(file, temporary)
                return path
            except HolderError as error:
                tried += f"\n  {url}: {str(error).replace(str(temporary), file.name)}"
    raise MissingDataError(
        f"Could not get {file.name}.{tried}\n"
        f"Download it by hand and save it as {path}, or set HOLDER_MIRROR to a folder or URL that holds it."
    )


def _from_mirror(file: RemoteFile, source: Path, path: Path) -> Path:
    """A mirror folder's file. It is copied to `path` if it is read again or replaces a damaged one, where possible."""
    if fault := _fault(file, source):
        raise HolderError(_unusable(file, source, fault))
    if file.read_again or path.is_file():
        with suppress(HolderError, OSError), _locked(path):  # a cache that cannot be written
            if not path.is_file() or _fault(file, path):
                with _entering(path) as temporary:
                    shutil.copyfile(source, temporary)
            return path
    return source


@contextmanager
def _entering(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which enters the cache as `path` with its checksum beside it."""
    with atomic_path(path) as temporary:
        yield temporary
        write_text(_checksum_path(path), _digest(temporary, "sha256"))
        if path.is_file():
            kept = path.replace(path.with_name(f"{path.name}.damaged"))
            say(f"The damaged copy is kept as {kept}.")


def cached(key: dict[str, Any], build: Callable[[], Any]) -> Any:
    """The result of `build()`, computed once for each key however many processes ask.

    The key holds every setting that shapes the result, as JSON values; its first value names the file.
    The result is tensors and plain values, in dicts, lists and tuples.
    """
    text = json.dumps(key, sort_keys=True)
    label = re.sub(r"[^\w-]+", "_", str(next(iter(key.values()))), flags=re.ASCII)[:40]
    path = cache_dir() / "prepared" / f"{label}-{hashlib.sha256(text.encode()).hexdigest()[:16]}-v{FORMAT}.pt"
    if (saved := _load(path, text)) is None:
        with _locked(path):
            if (saved := _load(path, text)) is None:
                if path.exists():
                    say(f"{path} is damaged, and is prepared again.")
                saved = {"format": FORMAT, "key": text, "value": _narrowed(build())}
                _save(saved, path)
    return _widened(saved["value"])


def _digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def _checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _verify(file: RemoteFile, path: Path) -> None:
    """Raise HolderError unless `path` holds the publisher's file."""
    with path.open("rb") as stream:
        if stream.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype", b"<html", b"<?xml")):
            raise HolderError("It is a web page, not the file.")
    if file.md5 is not None and (found := _digest(path, "md5")) not in (file.md5, file.other_md5):
        raise HolderError(f"Its MD5 sum is {found}, and the published file's is {file.md5}.")
    if file.check is not None:
        file.check(path)


def _fault(file: RemoteFile, path: Path) -> str | None:
    """What is wrong with a stored copy, if anything. With no published sum, it must have the one that it came with."""
    checksum = _checksum_path(path)
    try:
        _verify(file, path)
        if file.md5 is None and checksum.is_file() and checksum.read_bytes() != _digest(path, "sha256").encode():
            return f"Its bytes have changed since it was fetched. (If you changed them, remove {checksum}.)"
    except (HolderError, OSError) as error:
        return str(error)
    return None


def _unusable(file: RemoteFile, path: Path, fault: str) -> str:
    source = f"the file from {file.urls[0]}" if file.urls else "the right file"
    return f"{path} cannot be used. {fault} Remove it, or replace it with {source}."


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Wait until no other process is making `path`."""
    with _write_errors():
        lock = locked(path.with_name(f".{path.name}.lock"))
        try:
            held = lock.acquire(timeout=2)
        except Timeout:
            say(f"Waiting for another process to finish {path.name}.")
            held = lock.acquire()
    with held:
        yield


@contextmanager
def _write_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HolderError(
            f"Cannot write to the cache {cache_dir()} ({error.strerror or error}). "
            "Set HOLDER_DATA to a writable folder with free space."
        ) from None


def _save(content: dict[str, Any], path: Path) -> None:
    with _write_errors(), atomic_path(path) as temporary, temporary.open("wb") as stream:
        try:
            torch.save(content, stream)
        except RuntimeError as error:  # torch fails again as it closes the file, which hides the system's reason
            raise error.__context__ or error from None


def _load(path: Path, key: str) -> dict[str, Any] | None:
    """What was saved under this key; None if the file is missing or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:  # torch writes a CRC for each tensor, but does not check it
            # No CRC covers a member's attributes, and torch gives stray memory for one that is marked as a folder.
            if archive.testzip() is not None or any(member.external_attr for member in archive.infolist()):
                return None
        saved = torch.load(path, weights_only=True)
    except Exception:  # damaged bytes raise errors of many kinds
        return None
    return saved if isinstance(saved, dict) and (saved.get("format"), saved.get("key")) == (FORMAT, key) else None


def _narrowed(value: Any) -> Any:
    """Hold each tensor in the smallest integer type that keeps it bit for bit, if there is one."""
    if isinstance(value, dict):
        return {name: _narrowed(item) for name, item in value.items()}
    if not isinstance(value, Tensor) or value.numel() == 0 or value.dtype == torch.bool:
        return value
    low, high = (bound.item() for bound in value.aminmax())
    for dtype in (torch.int8, torch.int16, torch.int32):
        if dtype.itemsize < value.itemsize and torch.iinfo(dtype).min <= low and high <= torch.iinfo(dtype).max:
            narrow = value.to(dtype)
            if not value.is_floating_point() or (narrow.eq(value) & narrow.signbit().eq(value.signbit())).all():
                return {"narrow tensor": narrow, "dtype": value.dtype}
            break
    return value


def _widened(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "narrow tensor" in value:
        return value["narrow tensor"].to(value["dtype"])
    return {name: _widened(item) for name, item in value.items()}
