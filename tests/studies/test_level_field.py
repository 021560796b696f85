"""A table hides nothing that its runs said, and under recipe=common all its models get the same edge features."""

import json
from pathlib import Path

import pytest
import torch
import yaml

from holder.config.compose import compose
from holder.config.locations import options
from holder.studies.report.notes import notes_of_runs
from holder.training.build.datasets import load_data
from holder.training.build.models import build_model, make_data_spec

pytestmark = pytest.mark.usefixtures("no_workers")
DATA = ["dataset=file", "dataset.path=m.csv", "dataset.targets=[y]"]
SETTINGS = [*DATA, "recipe=common", "model.width=8", "model.depth=1"]
BLIND = {"model": "mpnn", "model.layer": "torch_geometric.nn.SAGEConv"}


@pytest.fixture
def reproduce(tmp_path, monkeypatch, holder_command):
    monkeypatch.chdir(tmp_path)
    lines = [f"C={'C' * n},{n / 3}\n" for n in range(1, 30)]
    Path("m.csv").write_text("smiles,y\n" + "".join(lines) + "O,\n")

    def run(rows, *arguments):
        Path("s.yaml").write_text(yaml.safe_dump({"settings": [*SETTINGS, "trainer.max_epochs=1"], "rows": rows}))
        return holder_command("reproduce", "s.yaml", "--out", "out", *arguments)

    return run


@pytest.mark.parametrize("arguments", [[], ["--only", "row=Sort"], ["--trial", "cell=Mine/score", "seed=0"]])
def test_a_row_that_ignores_edge_features_is_refused_before_training(reproduce, arguments):
    status, printed = reproduce({"Sort": "sortmpnn", "Mine": BLIND}, *arguments)
    assert status == 1 and "take no edge_attr: Mine/score." in printed and "model.edge_features=null" in printed
    assert not list(Path("out").rglob("*.ckpt"))


def test_rows_that_are_meant_to_go_without_run_and_the_tables_say_so(reproduce):
    rows = {"Sort": "sortmpnn", "Mine": BLIND | {"model.edge_features": None}, "Free": "edge_free"}
    assert reproduce(rows)[0] == 0
    said = {note for path in Path("out/records").iterdir() for note in json.loads(path.read_text())["notes"]}
    assert any("The split is" in note for note in said)
    for name in ("table.md", "comparison.md"):
        table = Path("out", name).read_text().replace("\\", "")
        assert "edge features, and these do not (Free, Mine)." in table
        assert all(note.rstrip(".") in table for note in said)


def test_runs_that_differ_in_reading_edge_features_are_not_compared(reproduce, holder_command):
    for name, model in (("a", "model=gin"), ("b", f"model.layer={BLIND['model.layer']}")):
        assert holder_command("train", *SETTINGS, "trainer.max_epochs=1", model, f"run_dir={name}")[0] == 0
    status, printed = holder_command("compare", "a", "b")
    assert status == 1 and "take no edge_attr: SAGEConv" in printed


def test_every_built_in_model_reads_edge_features_under_the_common_recipe(reproduce):
    for name in options("model").keys() - {"edge_free"}:
        config = compose([*SETTINGS, f"model={name}"], reuse=True)
        dataset = load_data(config).dataset
        torch.manual_seed(0)
        model, batch = build_model(config, make_data_spec(config, dataset)).eval(), dataset.store.cut([3])
        before = batch.feed(model)
        batch.edge_attr.zero_()
        assert not torch.equal(batch.feed(model), before), name


def test_a_note_names_the_rows_columns_or_cells_that_it_holds_for():
    def record(row, column):
        notes = ["All.", *["Row."] * (row == "a"), *["Column."] * (column == "y"), *["One."] * (row + column == "bx")]
        return {"protocol": "holdout", "settings": {}, "data_hash": column, "recipe": None, "notes": notes}

    notes = notes_of_runs({(row, column): [record(row, column)] for row in "ab" for column in "xy"})
    assert notes[1:] == ["All.", "Row (a).", "Column (y).", "One (b/x)."]
