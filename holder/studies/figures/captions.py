"""A figure's title, which says so if its runs were cut."""

import textwrap
from collections.abc import Iterable, Sequence

from matplotlib.figure import Figure

from holder.config.study.file import Study
from holder.studies.results import Result, cuts_among, cuts_of
from holder.support.plots import is_for_paper, plain


def add_title(figure: Figure, study: Study, results: Sequence[Result]) -> None:
    set_title(figure, study.title or study.name, cuts_of(results))


def set_title(figure: Figure, title: str, scales: Iterable[str]) -> None:
    width = 72 if is_for_paper() else int(figure.get_figwidth() * 11)
    if lines := caption(title, scales).splitlines():
        figure.suptitle("\n".join(textwrap.fill(plain(line), width, max_lines=2) for line in lines), fontsize=11)


def caption(title: str, scales: Iterable[str]) -> str:
    """In a paper the text below a figure holds the title, and the figure keeps only the word on cut runs."""
    lines = [] if is_for_paper() else [title]
    if cuts := cuts_among(scales):
        lines.append(f"Not full scale: {'; '.join(cuts)}")
    return "\n".join(lines)
