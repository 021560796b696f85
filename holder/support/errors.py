"""The error that users see."""

import difflib
from collections.abc import Iterable


class HolderError(ValueError):
    """Bad input. The message names the cause and the way out; commands print it without a traceback."""


class MissingDataError(HolderError):
    """A dataset's file is neither in the cache nor within reach. A study marks such a cell and runs the others."""


def unknown(kind: str, name: object, choices: Iterable[object]) -> HolderError:
    """The error for a name that is not among the choices, with the nearest one suggested."""
    names = [str(choice) for choice in choices]
    near = difflib.get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return HolderError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def check_choice(kind: str, name: object, choices: Iterable[object]) -> None:
    """Refuse a name that is not among the choices."""
    choices = list(choices)
    if name not in choices:
        raise unknown(kind, name, choices)
