"""Write the numbers that the README and the manual quote, from docs/results/.

A quote is `<!--NAME:ARGUMENTS-->TEXT<!--end-->`, where NAME is one of `QUOTES`. It reads the study's results.csv, which
a test holds to the study's records.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "docs" / "results"
PAGES = [ROOT / "README.md", ROOT / "docs" / "guides" / "reproducing.md"]
MARKED = re.compile(r"(<!--(\w+):([^>]*)-->).*?(<!--end-->)")
VERDICTS = {  # of one cell, and of several
    "agrees": ("agrees with the paper", "agree with the paper"),
    "better": ("is better", "are better"),
    "worse": ("is worse", "are worse"),
    "differs": ("differs", "differ"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
    "one seed: within": ("is close on a single seed", "are close on a single seed"),
    "one seed: better": ("is better on a single seed", "are better on a single seed"),
    "one seed: worse": ("is worse on a single seed", "are worse on a single seed"),
    "one seed: differs": ("differs on a single seed", "differ on a single seed"),
}


def trees(*rows: str) -> str:
    """The rows' accuracy in Table 2, at all widths."""
    return _span([float(cell["ours"]) for cell in _cells("table2", *rows)], ".0%")


def mean(study: str, row: str, whose: str) -> str:
    return f"{fmean(float(cell[whose]) for cell in _cells(study, row)):.1%}"


def verdicts(study: str, *rows: str) -> str:
    """The verdicts, counted. Where rows are named, the counts add up to all their cells."""
    counts = Counter(cell["verdict"] if cell["verdict"] in VERDICTS else "none" for cell in _cells(study, *rows))
    words = VERDICTS | ({"none": ("has no verdict", "have no verdict")} if rows else {})
    return ", ".join(f"{counts[name]} {forms[counts[name] > 1]}" for name, forms in words.items() if counts[name])


def score(study: str, row: str, column: str) -> str:
    """The cell of this row and column, or else the one whose names begin so."""
    near = [cell for cell in _cells(study) if cell["row"].startswith(row) and cell["column"].startswith(column)]
    (cell,) = [cell for cell in near if (cell["row"], cell["column"]) == (row, column)] or near
    text = f"{float(cell['ours']):.3f}" + (f" ± {float(cell['std']):.3f}" if cell["std"] else "")
    runs = "one run" if cell["runs"] == "1" else f"{cell['runs']} runs"
    return f"{text} ({runs}; published {float(cell['published']):.3f})" if cell["published"] else f"{text} ({runs})"


def step(threads: str) -> str:
    """Sort's time over PyG's on peptides, on every processor that was timed."""
    rows = _read(RESULTS / "benchmarks" / "steps.csv")
    peptides = [row for row in rows if row["Sized like"] == "peptides-func" and row["threads"] == threads]
    return _span([float(row["÷ PyG"]) for row in peptides if row["Model"].startswith("Sort")], ".2f")


def status(study: str) -> str:
    if not (RESULTS / study).exists():
        return "Not run"
    cells = [cell for cell in _cells(study) if cell["scale"] != "quoted"]
    done = [cell for cell in cells if cell["ours"]]
    cut = sum(cell["scale"] != "full" for cell in done)
    parts = [f"[{len(done)} of {len(cells)} run](../results/{study}/table.md)", f"{cut} cut" if cut else ""]
    return "; ".join(filter(None, [*parts, verdicts(study)]))


QUOTES: dict[str, Callable[..., str]] = {
    quote.__name__: quote for quote in (trees, mean, verdicts, score, step, status)
}


def with_numbers(page: str) -> str:
    return MARKED.sub(lambda match: match[1] + QUOTES[match[2]](*match[3].split(",")) + match[4], page)


def _read(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def _cells(study: str, *rows: str) -> list[dict[str, str]]:
    return [cell for cell in _read(RESULTS / study / "results.csv") if not rows or cell["row"] in rows]


def _span(values: list[float], form: str) -> str:
    low, high = (format(end(values), form) for end in (min, max))
    return low if low == high else f"{low} to {high}"


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_numbers(path.read_text(encoding="utf-8")), encoding="utf-8")
