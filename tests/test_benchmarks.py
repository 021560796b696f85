import pytest
import torch

from benchmarks import figures
from benchmarks.__main__ import BENCHMARKS, main
from benchmarks.steps import compare, products_of
from benchmarks.timing import Options
from benchmarks.workloads import WORKLOADS, StockDSGIN, StockGCN, peptides_adapt, peptides_sort, zinc_gin, zinc_sort
from holder.nn.blocks.linear import Linear


@pytest.mark.parametrize(
    ("build", "parameters"),
    [
        (peptides_sort, 438270),
        (peptides_adapt, 478054),
        (StockGCN, 482686),
        (zinc_sort, 91525),
        (zinc_gin, 95621),
        (StockDSGIN, 95621),
    ],
)
def test_the_benchmark_times_the_published_models(build, parameters):
    assert sum(parameter.numel() for parameter in build().parameters()) == parameters


@pytest.mark.parametrize("rows", [7, 20_000])
def test_each_product_of_a_step_is_replayed_once(rows):
    layer, x = Linear(64, 64), torch.ones(rows, 64, requires_grad=True)
    assert products_of(lambda: layer(x).sum().backward())() == 3


def test_a_quick_run_gives_a_row_for_each_model():
    rows = compare(WORKLOADS["NCI1"], Options(quick=True))
    assert [row["Model"] for row in rows] == ["PyG GIN 5×64", "Sort 5×64", "Adapt 5×32"]


def test_the_manuals_tables_are_those_of_the_saved_figures():
    pages = [path.read_text(encoding="utf-8") for path in figures.DOCS.rglob("*.md")]
    shown = {match[2] for page in pages for match in figures.MARKED.finditer(page)}
    assert shown == set(BENCHMARKS) == {path.stem for path in figures.FOLDER.iterdir()}
    for page in pages:
        assert figures.with_tables(page) == page, "make bench ARGS=tables"


def test_a_run_replaces_only_its_own_machines_figures_and_a_quick_one_none(tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "DOCS", tmp_path)
    monkeypatch.setattr(figures, "FOLDER", tmp_path)
    page, threads = tmp_path / "page.md", ["--threads", str(torch.get_num_threads())]
    page.write_text("Before\n<!-- benchmark fgnn -->\n<!-- end -->\nAfter")
    figures.save("fgnn", [{"ms": "7", "processor": "another", "threads": "", "commit": "abc"}])
    for ms, flags in [(1.0, []), (2.0, []), (3.0, ["--quick"]), (4.0, ["--no-save"])]:
        monkeypatch.setattr("benchmarks.fgnn.measure", lambda _, ms=ms: [{"ms": ms}])
        main(["fgnn", *threads, *flags])
    assert [row["ms"] for row in figures.load("fgnn")] == ["2.00", "7"]
    text = page.read_text()
    assert text.endswith("| 2.00 |\n\nanother, at commit abc:\n\n| ms |\n| --: |\n| 7 |\n<!-- end -->\nAfter")
