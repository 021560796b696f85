"""Users' files as text, whatever their encoding and line ends, gzipped or not."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from holder.support.errors import HolderError

MAX_BYTES = 1 << 30
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def read_bytes(path: Path) -> bytes:
    """The contents of a file, unpacked if it is gzipped. More than MAX_BYTES are refused."""
    too_large = HolderError(f"{path} holds more than the limit of {MAX_BYTES / 2**30:g} GiB. Split it into parts.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            chunks, size = [], 0
            while chunk := stream.read(1 << 24):
                chunks.append(chunk)
                size += len(chunk)
                if size > MAX_BYTES:
                    raise too_large
    except FileNotFoundError:
        raise HolderError(f"There is no file {path}. Check the path; a relative one starts at {Path.cwd()}.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise HolderError(f"{path} is a damaged gzip file ({error}). Copy or pack it again.") from None
    except OSError as error:
        raise HolderError(f"{path} cannot be read: {error.strerror}.") from None
    return b"".join(chunks)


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
