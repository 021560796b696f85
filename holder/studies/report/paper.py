"""The folder paper/: booktabs tables and vector figures that fit a paper's column."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from holder.support.console import say
from holder.support.files import atomic_path
from holder.support.plots import for_paper

FOLDER = "paper"


@contextmanager
def paper_folder(out: Path) -> Iterator[Path]:
    """Yield a folder to draw in, in the paper's style. Its .tex and .pdf files go to `out`/paper if all went well."""
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as scratch:
        with for_paper():
            yield Path(scratch)
        names = []
        for file in sorted(path for path in Path(scratch).iterdir() if path.suffix in (".tex", ".pdf")):
            target = out / FOLDER / file.name
            names.append(f"{file.name} (replaced)" if target.exists() else file.name)
            with atomic_path(target) as temporary:
                shutil.copyfile(file, temporary)
    say(f"For a paper, in {out / FOLDER}: {', '.join(names)}.")


def warn_if_stale(out: Path) -> None:
    """Call it after drawing a result without the folder paper/."""
    if any((out / FOLDER / name).exists() for name in ("table.tex", "comparison.tex")):
        say(f"{out / FOLDER} still shows an earlier result. Add --paper to draw it again.")
