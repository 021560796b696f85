"""The folder paper/: booktabs tables and vector figures that fit a paper's column. report.tex sets them all."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from holder.support.console import say
from holder.support.errors import HolderError
from holder.support.files import atomic_path, write_text
from holder.support.plots import for_paper
from holder.support.tables import latex_text

FOLDER = "paper"
DOCUMENT = "report.tex"
_PREAMBLE = r"""% holder writes this file again. Take from it what your own paper needs.
\documentclass{article}
\usepackage{booktabs,graphicx}
\setlength{\textwidth}{6.75in}\setlength{\oddsidemargin}{-0.125in}
\setlength{\textheight}{9.2in}\setlength{\topmargin}{-0.6in}
\renewcommand{\topfraction}{1}\renewcommand{\textfraction}{0}\setcounter{topnumber}{4}\setcounter{totalnumber}{4}
\begin{document}"""
_FIRST = ("table.tex", "comparison.tex", "summary.tex", "ranks.pdf", "learning_curves.pdf")
_APPENDIX = ("settings.tex", "search.pdf", "search.tex")
_CAPTIONS = {
    "ranks": "Mean ranks across the datasets",
    "learning_curves": "Learning curves: the mean over folds and seeds, at the epochs that all of them reached",
    "search": "Each candidate's mean validation score. A filled marker was chosen in some fold",
    "heatmap": "Mean scores, from the worst to the best on each dataset",
    "cost": "Score against parameters and time",
}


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
    if names:
        say(f"For a paper, in {out / FOLDER}: {', '.join(names)}.")


def write_document(title: str, out: Path) -> None:
    """A document of the tables and figures in paper/. One that `out` itself lacks is from an earlier result."""
    present = sorted(path.name for path in (out / FOLDER).iterdir() if (out / path.name).exists())
    present = [name for name in present if name.endswith((".tex", ".pdf"))]
    main = [*_FIRST, *(name for name in present if name not in (*_FIRST, *_APPENDIX))]
    lines = [_PREAMBLE]
    for part in (main, _APPENDIX):
        for path in (Path(FOLDER, name) for name in part if name in present):
            if path.suffix == ".tex":
                lines.append(rf"\input{{{path}}}")
            else:
                lines.append(rf"\begin{{figure}}[tp]\centering\includegraphics{{{path}}}")
                lines.append(rf"\caption{{{latex_text(_CAPTIONS.get(path.stem, title))}.}}\end{{figure}}")
        lines.append(r"\clearpage\setcounter{table}{0}\setcounter{figure}{0}")
        lines.append(r"\renewcommand{\thetable}{A\arabic{table}}\renewcommand{\thefigure}{A\arabic{figure}}")
    write_text(out / DOCUMENT, "\n".join([*lines[:-2], r"\end{document}", ""]))
    say(f"For a PDF of them all, run `pdflatex {DOCUMENT}` in {out}.")


def compile_document(out: Path) -> Path:
    if not (out / DOCUMENT).exists():
        raise HolderError(f"{out} has no {DOCUMENT}. Repeat the call with paper=True.")
    if shutil.which("pdflatex") is None:
        raise HolderError(f"There is no pdflatex. Install TeX Live, or compile {out / DOCUMENT} elsewhere.")
    command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", DOCUMENT]
    if subprocess.run(command, cwd=out, capture_output=True, check=False).returncode:
        raise HolderError(f"pdflatex failed. {(out / DOCUMENT).with_suffix('.log')} says why.")
    return (out / DOCUMENT).with_suffix(".pdf")


def warn_if_stale(out: Path) -> None:
    """Call it after drawing a result without the folder paper/."""
    if any((out / FOLDER / name).exists() for name in ("table.tex", "comparison.tex")):
        say(f"{out / FOLDER} still shows an earlier result. Add --paper to draw it again.")
