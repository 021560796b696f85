"""A folder or a zip file, read in place. Nothing is ever extracted, so no member's name can lead anywhere."""

import itertools
import os
import re
import zipfile
import zlib
from pathlib import Path

from holder.support.errors import HolderError
from holder.support.text import MAX_BYTES, check_size, gunzipped, read_bytes

MAX_FILE_BYTES = 2 * 10**9  # of one file, unpacked
MAX_FILES = 100_000

_NO_DATA = re.compile(r"\.|readme|licen[sc]e|citation|thumbs\.db|desktop\.ini", re.IGNORECASE)
_DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError, UnicodeDecodeError)


class Archive:
    """The files under a folder or in a zip, by their relative names with forward slashes."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        if not self.path.exists():
            raise HolderError(f"{self.path} does not exist. Check the path.")
        self._zipped = not self.path.is_dir()
        if self._zipped:
            try:
                with zipfile.ZipFile(self.path) as zipped:
                    members = [name for name in zipped.namelist() if not name.endswith("/")]
            except _DAMAGE:
                raise HolderError(f"{self.path} is not a complete zip file.") from None
        else:
            files = (Path(parent, name) for parent, _, names in os.walk(self.path) for name in names)
            members = [file.relative_to(self.path).as_posix() for file in itertools.islice(files, MAX_FILES + 1)]
        if len(members) > MAX_FILES:
            raise HolderError(f"{self.path} holds more than {MAX_FILES:,} files. Give the dataset's own folder.")
        # Windows may write backslashes, and macOS adds a "._" twin of each file.
        self._members = {name.replace("\\", "/"): name for name in sorted(members) if "/._" not in f"/{name}"}

    def ending(self, suffix: str) -> list[str]:
        """The names with this ending, in any letter case. A leading slash matches the top level too."""
        return [name for name in self._members if f"/{name}".lower().endswith(suffix.lower())]

    def find(self, *names: str) -> str | None:
        """The first of these names that is here, in any letter case."""
        found = (member for name in names for member in self._members if member.lower() == name.lower())
        return next(found, None)

    def data_files(self) -> list[str]:
        """The names, less hidden files and those that only describe the data."""
        return [name for name in self._members if not _NO_DATA.match(name.rpartition("/")[2])]

    def place(self, name: str) -> str:
        """A file's name for a message."""
        return f"{name} in {self.path}" if self._zipped else str(self.path / name)

    def read(self, name: str, limit: int | None = None) -> bytes:
        """A file's contents, unpacked if its name ends in .gz."""
        place, member, limit = self.place(name), self._members[name], limit or MAX_FILE_BYTES
        try:
            if self._zipped:
                with zipfile.ZipFile(self.path) as zipped, zipped.open(member) as stream:
                    check_size(size := zipped.getinfo(member).file_size, place, limit)
                    content = stream.read(size + 1)
            else:
                check_size((self.path / member).stat().st_size, place, limit)
                content = (self.path / member).read_bytes()
        except _DAMAGE as error:
            raise HolderError(f"{place} cannot be read: {error}.") from None
        return gunzipped(content, place, limit) if name.lower().endswith(".gz") else content

    def verify(self) -> None:
        """Refuse a zip with a damaged or oversized member."""
        for name in self._members:
            self.read(name)


def read_packed(path: Path) -> tuple[str, bytes]:
    """The ending and the contents of a file, which may be gzipped, or the one data file in a zip."""
    if ending_of(path.name) != ".zip":
        return ending_of(path.name), read_bytes(path)
    archive = Archive(path)
    names = archive.data_files()
    if len(names) != 1:
        raise HolderError(
            f"{path} holds {len(names):,} files of data, not one. Unpack it, and give the file's own path."
        )
    return ending_of(names[0]), archive.read(names[0], MAX_BYTES)


def ending_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz").removesuffix(".gzip")).suffix
