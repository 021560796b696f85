"""Users' files as text: unpacking, decoding, lines and separators. Every reader of text goes through here."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from holder.support.errors import HolderError
from holder.support.resources import require_memory

MAX_BYTES = 1 << 30
SAMPLE_LINES = 200  # enough to tell a file's separator

_COPIES = 4  # of a file's contents, while they become text
_SMALL = 1 << 20  # bytes that are not worth a look at the free memory
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_QUOTED = re.compile(r'"[^"]*"')


def read_bytes(path: Path) -> bytes:
    """The contents of a file, unpacked if it is gzipped. More than MAX_BYTES are refused."""
    try:
        check_size(path.stat().st_size, path, MAX_BYTES)
        with path.open("rb") as file:  # a pipe has no size
            content = file.read() if path.is_file() else file.read(MAX_BYTES + 1)
        check_limit(len(content), path, MAX_BYTES)
    except FileNotFoundError:
        raise HolderError(f"There is no file {path}. Check the path; a relative one starts at {Path.cwd()}.") from None
    except OSError as error:
        raise HolderError(f"{path} cannot be read: {error.strerror}.") from None
    return gunzipped(content, path, MAX_BYTES) if content.startswith(b"\x1f\x8b") else content


def gunzipped(content: bytes, name: object, limit: int) -> bytes:
    try:
        size = gzip.GzipFile(fileobj=io.BytesIO(content)).seek(limit + 1)  # it stops at the end, and keeps nothing
        check_size(size, name, limit)
        return gzip.GzipFile(fileobj=io.BytesIO(content)).read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise HolderError(f"{name} is a damaged gzip file ({error}). Copy or pack it again.") from None


def check_size(size: int, name: object, limit: int) -> None:
    """Refuse contents past the limit, or that the memory cannot hold while they are decoded."""
    check_limit(size, name, limit)
    if size > _SMALL:
        require_memory(_COPIES * size, f"Reading {name}", "Split it into parts.")


def check_limit(size: int, name: object, limit: int) -> None:
    if size > limit:
        raise HolderError(
            f"{name} unpacks to more than the limit for one file, {limit / 2**30:.3g} GiB. Split it into parts."
        )


def decode(data: bytes, name: object) -> str:
    """Bytes in UTF-8, UTF-16, UTF-32 or Latin-1 as text, with "\\n" line ends. `name` is the file's, for the error."""
    # SMILES and graph6 look like noise to the library's measure of prose, so it only gets to test validity.
    match = from_bytes(
        data, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=float("inf"), preemptive_behaviour=False
    ).best()
    if match is None or "\0" in (text := str(match))[:4]:
        raise HolderError(f"{name} is not text in UTF-8, UTF-16 with a byte-order mark, or Latin-1. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def lines(text: str) -> Iterator[str]:
    """The lines one at a time, with their ends. Unlike `str.splitlines`, it counts them as an editor does."""
    return (match.group() for match in _LINE.finditer(text))


def content_lines(text: str, comments: tuple[str, ...] = ("#",)) -> Iterator[tuple[int, str]]:
    """The number and the stripped text of each line that is neither blank nor a comment."""
    stripped = enumerate(map(str.strip, lines(text)), 1)
    return ((number, line) for number, line in stripped if line and not line.startswith(comments))


def guess_separator(sample: Iterable[str], choices: str) -> str:
    """Of the characters in `choices`, the one that most lines have outside quotes. The earlier one wins a tie.

    Names and titles hold spaces too, so a space wins only if no other choice is in half of the lines.
    """
    bare = [_QUOTED.sub("x", line).strip(" \n") for line in sample if line.strip()]
    counts = {choice: sum(choice in line for line in bare) for choice in choices}
    common = [choice for choice in choices if choice != " " and 2 * counts[choice] >= len(bare)]
    return max(common or choices, key=counts.__getitem__)
