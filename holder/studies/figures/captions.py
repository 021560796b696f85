"""A figure's title, which says so if its runs were cut."""

import textwrap
from collections.abc import Sequence

from matplotlib.figure import Figure

from holder.config.paper import Study
from holder.studies.results import Result
from holder.support.plots import plain


def add_title(figure: Figure, study: Study, results: Sequence[Result]) -> None:
    cuts = list(dict.fromkeys(result.scale for result in results if result.records and result.scale != "full"))
    lines = [study.title or study.name, *([f"Not full scale: {'; '.join(cuts)}"] if cuts else [])]
    width = int(figure.get_figwidth() * 11)
    figure.suptitle("\n".join(textwrap.fill(plain(line), width, max_lines=2) for line in lines), fontsize=11)
