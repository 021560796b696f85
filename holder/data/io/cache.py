"""The cache: publishers' files under raw/, and the tensors made from them under prepared/."""

import hashlib
import json
import os
import pickle
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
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
from holder.support.files import atomic_path, locked

# Raise this when a prepared file's layout changes, or what any reader makes of the same source.
FORMAT = 1


@dataclass(frozen=True)
class RemoteFile:
    """A publisher's file. `check` reads a copy, and raises HolderError if it is not that file."""

    name: str
    urls: tuple[str, ...]
    md5: str | None = None
    check: Callable[[Path], object] | None = None
    read_again: bool = False  # nothing is prepared from it, so a mirror folder's copy goes into the cache too


def cache_dir() -> Path:
    """HOLDER_DATA, or else the user's cache folder."""
    return Path(os.environ.get("HOLDER_DATA") or user_cache_path("holder")).expanduser().absolute()


def fetch(file: RemoteFile) -> Path:
    """A checked copy of the file: from the cache, from HOLDER_MIRROR, or else from its publisher."""
    path = cache_dir() / "raw" / file.name
    if path.is_file():
        return _accepted(file, path)
    mirror, urls, failures = os.environ.get("HOLDER_MIRROR", ""), list(file.urls), []
    if mirror.lower().startswith(("http://", "https://")):
        urls.insert(0, f"{mirror.rstrip('/')}/{quote(file.name)}")
    elif mirror:
        folder = Path(mirror.removeprefix("file://")).expanduser()
        for parent, subfolders, names in os.walk(folder, followlinks=True):
            subfolders.sort()
            if file.name in names:
                found = _accepted(file, Path(parent, file.name))
                return _copied(found, path) if file.read_again else found
        failures.append(f"HOLDER_MIRROR={mirror}: {'not there' if folder.is_dir() else 'no such folder'}")

    with _writing(path):
        if path.is_file():
            return _accepted(file, path)
        for url in urls:
            try:
                with atomic_path(path) as temporary:
                    download(url, temporary, file.name)
                    _verify(file, temporary)
            except HolderError as error:
                failures.append(f"{url}: {str(error).replace(str(temporary), file.name)}")
            else:
                return path
    tried = "".join(f"\n  {failure}" for failure in failures)
    raise MissingDataError(
        f"Could not get {file.name}.{tried}\n"
        f"Download it by hand and save it as {path}, or set HOLDER_MIRROR to a folder or URL that holds it."
    )


def cached(key: dict[str, Any], build: Callable[[], Any]) -> Any:
    """The result of `build()`, computed once for each key however many processes ask.

    The key holds every setting that shapes the result, as JSON values; its first value names the file.
    The result is tensors and plain values, in dicts, lists and tuples.
    """
    text = json.dumps(key, sort_keys=True)
    label = re.sub(r"[^\w-]+", "_", str(next(iter(key.values()))), flags=re.ASCII)[:40]
    path = cache_dir() / "prepared" / f"{label}-{hashlib.sha256(text.encode()).hexdigest()[:16]}-v{FORMAT}.pt"
    if (saved := _load(path, text)) is None:
        with _writing(path):
            if (saved := _load(path, text)) is None:
                if path.exists():
                    say(f"{path} is damaged, and is prepared again.")
                saved = {"format": FORMAT, "key": text, "value": _narrowed(build())}
                with atomic_path(path) as temporary:
                    _save(saved, temporary)
    return _widened(saved["value"])


def _verify(file: RemoteFile, path: Path) -> None:
    with path.open("rb") as stream:
        if stream.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype", b"<html", b"<?xml")):
            raise HolderError("It is a web page, not the file.")
        if file.md5 is not None:
            stream.seek(0)
            found = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
            if found != file.md5:
                raise HolderError(f"Its MD5 sum is {found}, and the published file's is {file.md5}.")
    if file.check is not None:
        file.check(path)


def _accepted(file: RemoteFile, path: Path) -> Path:
    """Check a copy that the user may have put there, and so is never deleted."""
    try:
        _verify(file, path)
    except (HolderError, OSError) as error:
        source = f"the file from {file.urls[0]}" if file.urls else "the right file"
        raise HolderError(f"{path} cannot be used. {error} Remove it, or replace it with {source}.") from None
    return path


def _copied(source: Path, path: Path) -> Path:
    """A mirror folder's file in the cache, which then needs no mirror; or where it is, if the cache is read-only."""
    try:
        with atomic_path(path) as temporary:
            shutil.copyfile(source, temporary)
    except OSError:
        return source
    return path


def _unwritable(error: Exception) -> HolderError:
    return HolderError(f"Cannot write to the cache {cache_dir()} ({error}). Set HOLDER_DATA to a writable folder.")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            lock = locked(path.with_name(f".{path.name}.lock"))
            try:
                stack.enter_context(lock.acquire(timeout=2))
            except Timeout:
                say(f"Waiting for another process to finish {path.name}.")
                stack.enter_context(lock.acquire())
        except OSError as error:
            raise _unwritable(error) from None
        yield


def _save(content: dict[str, Any], path: Path) -> None:
    try:
        torch.save(content, path)
    except (OSError, RuntimeError) as error:
        raise _unwritable(error) from None


def _load(path: Path, key: str) -> dict[str, Any] | None:
    try:
        saved = torch.load(path, weights_only=True)
    except (OSError, RuntimeError, EOFError, ValueError, LookupError, pickle.UnpicklingError):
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
