"""What --paper writes compiles, and fits a paper with columns of 3.25 inches."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from holder.support.tables import Table

RESULTS = Path(__file__).parents[3] / "docs" / "results"
PREAMBLE = r"""\documentclass[twocolumn]{article}
\usepackage{booktabs,graphicx}
\setlength{\textwidth}{6.75in}\setlength{\columnsep}{0.25in}\setlength{\textheight}{9in}
\begin{document}
"""


@pytest.fixture
def compile_folder():
    """Set every table and figure of a folder in a two-column article, unscaled. Gives the count of its pages."""

    def run(folder):
        if shutil.which("pdflatex") is None:
            pytest.skip("compiling needs pdflatex and booktabs: Debian's texlive-latex-recommended")
        parts = [rf"\input{{{path}}}" for path in sorted(folder.glob("*.tex"))]
        parts += [rf"\begin{{figure}}\includegraphics{{{path}}}\end{{figure}}" for path in sorted(folder.glob("*.pdf"))]
        (folder.parent / "article.tex").write_text(PREAMBLE + "\n".join(parts) + "\n\\end{document}\n")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "article.tex"]
        ended = subprocess.run(command, cwd=folder.parent, capture_output=True, check=False)
        log = (folder.parent / "article.log").read_text(errors="replace")
        assert ended.returncode == 0, log
        assert not re.findall(r"Overfull.*|Float too large.*|Missing character.*", log)
        return int(re.search(r"\((\d+) pages?", log)[1])

    return run


@pytest.mark.filterwarnings("error:constrained_layout not applied")
def test_a_reproduction_for_a_paper(tmp_path, holder_command, compile_folder, real_layout):
    out = shutil.copytree(RESULTS / "table3", tmp_path / "out")
    command = ["reproduce", "table3", "--render", "--out", out]
    assert holder_command(*command, "--paper")[0] == 0
    assert sorted(path.name for path in (out / "paper").iterdir()) == ["plot.pdf", "table.tex"]
    table, figure = (out / "paper/table.tex").read_text(), (out / "paper/plot.pdf").read_bytes()
    assert all(
        text in table for text in (r"\toprule", r"90.99 $\pm$ 6.20", r"\textsuperscript{i}", "Tolerance: 2 for MUTAG")
    )
    assert b"/MediaBox [ 0 0 234 " in figure and b"/Type3" not in figure and b"/Subtype /Image" not in figure
    assert "still shows an earlier result" in holder_command(*command)[1]
    assert "Leave out --status" in holder_command("reproduce", "table3", "--status", "--paper", "--out", out)[1]
    compile_folder(out / "paper")


@pytest.mark.parametrize(
    ("study", "table"), [("continuous", "gains"), ("continuous_distortion", "prediction"), ("table7", "ratios")]
)
def test_a_studys_further_table_fits(study, table, tmp_path, holder_command, compile_folder, monkeypatch):
    if shutil.which("pdflatex") is None:  # these have a panel for each dataset, and only LaTeX would read them
        monkeypatch.setattr("holder.studies.report.comparison.draw_cost", lambda *arguments: None)
        monkeypatch.setattr("holder.studies.report.overview.draw_curves", lambda *arguments: None)
    for name in {"continuous", study}:  # the distortions are set against its accuracies
        shutil.copytree(RESULTS / name, tmp_path / name)
    assert holder_command("reproduce", study, "--render", "--paper", "--out", tmp_path / study)[0] == 0
    assert (tmp_path / study / "paper" / f"{table}.tex").read_text() == (tmp_path / study / f"{table}.tex").read_text()
    compile_folder(tmp_path / study / "paper")


def test_a_comparison_for_a_paper(tmp_path, holder_command, compile_folder):
    command = ["compare", RESULTS / "zinc_common", "--paper", "--out"]
    assert holder_command(*command, tmp_path / "out")[0] == 0
    files = sorted((tmp_path / "out/paper").iterdir())
    assert [path.name for path in files] == ["comparison.tex", "cost.pdf", "heatmap.pdf"]
    assert not any(b"/Subtype /Image" in path.read_bytes() for path in files)
    (mine := tmp_path / "paper/cost.pdf").parent.mkdir()
    mine.write_text("mine")
    status, printed = holder_command(*command, tmp_path)
    assert status == 1 and "paper/cost.pdf" in printed and mine.read_text() == "mine"
    compile_folder(tmp_path / "out/paper")


def test_any_names_and_any_size_of_table_fit(tmp_path, compile_folder):
    names = [r"\input{x}_1 & 100% #$~^", "[first]", "*", "Hölder ε ≤ 中", "aggregation.options.some_long_name=True" * 2]
    rows = [[names[row % 5], *["-0.1234 ± 0.0123 ᵒʷ"] * 7] for row in range(70)]
    Table(names[0], ["", *names, "", "b"], rows, names).save(tmp_path / "paper" / "table")
    alphabet = "".join(map(chr, [*range(1, 0x400), *range(0x1D00, 0x1DC0), *range(0x2000, 0x2300)]))
    rows = [[alphabet[start : start + 60]] for start in range(0, len(alphabet), 60)]
    Table("All letters", [""], rows).save(tmp_path / "paper" / "letters")
    assert compile_folder(tmp_path / "paper") > 1
    assert r"a\_b {[}U+4E2D{]}" in Table("t", ["a_b 中"], []).latex()
