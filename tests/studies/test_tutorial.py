"""docs/guides/tutorial.md and its notebook, on two tiny datasets."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from matplotlib.figure import Figure

import holder
from holder.support.plots import is_for_paper

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "guides/tutorial.md").read_text(encoding="utf-8")
BLOCKS = dict(re.findall(r"(?ms)^```(\w+)\n(.*?)^```", PAGE))
CELLS = json.loads((ROOT / "examples" / "tutorial.ipynb").read_text(encoding="utf-8"))["cells"]
HAS_LATEX = shutil.which("pdflatex") is not None


@pytest.fixture(autouse=True)
def only_the_papers_figures(tmp_path, monkeypatch):
    save = Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *given, **options: is_for_paper() and save(*given, **options))
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.chdir(tmp_path)


def shortened(study, rows):
    return study | {
        "settings": study["settings"] | {"protocol.folds": 2, "trainer.max_epochs": 1, "model.budget": 1000},
        "rows": {row: study["rows"][row] for row in rows},
        "columns": {f"{pairs} pairs": f"dataset.height=3 dataset.pairs={pairs}" for pairs in (20, 22)},
        "search": {"optimizer.lr": study["search"]["optimizer.lr"]},
    }


def test_the_page_goes_from_a_layer_to_a_pdf(no_workers, holder_command):
    Path("layer.py").write_text(BLOCKS["py"], encoding="utf-8")
    Path("study.yaml").write_text(yaml.safe_dump(shortened(yaml.safe_load(BLOCKS["yaml"]), ["GIN", "Sort", "Mine"])))
    run, typeset = BLOCKS["sh"].splitlines()
    status, printed = holder_command(*shlex.split(run)[1:])
    del sys.modules["layer"]
    assert status == 0 and "Too few datasets: on 2, no test can reject" in printed, printed
    out = Path("outputs/study")
    assert set(re.findall(r"paper/([\w.]+)", (out / "report.tex").read_text())) == set(
        re.findall(r"`(\w+\.(?:tex|pdf))`", PAGE.partition("| File")[2])
    )
    search = pd.read_csv(out / "search.csv")
    chosen, best = search[search["chosen"]], search.groupby(["row", "column", "fold"], sort=False)["validation"].max()
    assert len(search) == 24 and chosen.set_index(best.index.names)["validation"].to_dict() == best.to_dict()
    assert [len(pd.read_csv(path)) for path in out.glob("trials/*/search.csv")] == [4] * 6
    if HAS_LATEX:
        subprocess.run(typeset, shell=True, check=True, stdin=subprocess.DEVNULL, capture_output=True)
        assert not re.findall("Overfull.*|Float too large.*", (out / "report.log").read_text(errors="replace"))


def test_the_notebooks_own_layer_reaches_the_study(monkeypatch):
    reproduce = holder.reproduce
    monkeypatch.setattr(holder, "reproduce", lambda study, **kw: reproduce(shortened(study, ["Sort", "Mine"]), **kw))
    code = ["".join(cell["source"]) for cell in CELLS if cell["cell_type"] == "code"]
    monkeypatch.setitem(sys.modules, "cells", module := type(sys)("cells"))
    names = vars(module)
    assert code[0] in BLOCKS["py"]
    for cell in code if HAS_LATEX else code[:-1]:
        exec(cell, names)
    results = names["results"]
    assert list(results.table["row"]) == ["Sort", "Sort", "Mine", "Mine"] and results.table["ours"].notna().all()
    assert len(results.read("search")) == 24 and "<td>Mine</td>" in results._repr_html_()
    assert (results.folder / "report.pdf").exists() == HAS_LATEX
    with pytest.raises(holder.HolderError, match=r"Other processes cannot see cells\.DifferenceConv"):
        reproduce(names["study"], jobs=2)
