"""Names of columns, as users type them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from holder.support.errors import HolderError, unknown

_COPY = re.compile(r" \(copy \d+\)$")


def folded(name: str) -> str:
    """What is left of a name without letter case, spaces, underscores and the variants of a character."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def distinct(names: Iterable[str]) -> list[str]:
    """Make every name filled and different: a nameless third is `column 3`, and a second `a` is `a (copy 2)`."""
    result: dict[str, None] = {}
    for number, written in enumerate(names, 1):
        name = base = written.strip() or f"column {number}"
        copy = 1
        while name in result:
            copy += 1
            name = f"{base} (copy {copy})"
        result[name] = None
    return list(result)


def find_column(name: str, columns: Sequence[str], file: object) -> int:
    """The position of the column with this name, or else of the only one that is spelled nearly so."""
    bases = [_COPY.sub("", column) for column in columns]
    found = [i for i, base in enumerate(bases) if base == name.strip()]
    found = found or [i for i, column in enumerate(columns) if folded(column) == folded(name)]
    if not found:
        raise HolderError(f"{file}: {unknown('column', name, columns)}")
    if len(found) > 1:
        numbers = " and ".join(str(i + 1) for i in found)
        raise HolderError(f"{file}: columns {numbers} are each named {name!r}. Rename all but one.")
    return found[0]
