"""One colour-blind-safe style for every figure."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from holder.support.files import atomic_path

# The palette of Okabe and Ito.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "font.size": 10,
    "legend.frameon": False,
    "savefig.dpi": 130,
}


def plain(text: str) -> str:
    """Escape a user's text, so that matplotlib does not read it as mathematics."""
    return text.replace("$", r"\$")


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(plain(text), width)


@contextmanager
def styled_figure(size: tuple[float, float] = (6.4, 4.0)) -> Iterator[Figure]:
    """Yield an empty figure in our style. It needs no display and leaves pyplot alone."""
    with mpl.rc_context(_STYLE):
        yield Figure(figsize=size, layout="constrained")


@contextmanager
def saved_figure(
    stem: Path, size: tuple[float, float] = (6.4, 4.0), formats: Sequence[str] = ("png", "pdf")
) -> Iterator[Figure]:
    """Yield a styled figure, and save it as `stem` with each suffix when the block ends."""
    with styled_figure(size) as figure:
        yield figure
        for suffix in formats:
            with atomic_path(stem.with_name(f"{stem.name}.{suffix}")) as path:
                figure.savefig(path, metadata={"CreationDate": None} if suffix == "pdf" else None)
