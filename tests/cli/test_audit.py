import json
import re
import shlex
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import holder.stability
from holder.cli.main import main
from holder.stability.page import plots
from holder.studies.audits import Request, audit_named, measure_distortion
from holder.support import resources
from holder.support.errors import HolderError

MODELS = """
from torch import nn
from torch_geometric.nn import GIN, GINEConv, GraphConv, global_add_pool

def nodes(in_channels):
    return GIN(in_channels, 16, 2)

def pooled(in_channels):
    model = nodes(in_channels)
    return lambda batch: global_add_pool(model(batch.x.float(), batch.edge_index), batch.batch)

def embed(batch):
    return batch.x

def interrupted():
    def embed(batch):
        raise KeyboardInterrupt
    return embed

class Conv(GraphConv):
    pass

class Net(nn.Module):
    def __init__(self, in_channels, out_channels, edge_dim):
        super().__init__()
        self.conv = GINEConv(nn.Linear(in_channels, 16), edge_dim=edge_dim)
        self.head = nn.Linear(16, out_channels)

    def forward(self, x, edge_index, edge_attr, batch):
        return self.head(global_add_pool(self.conv(x, edge_index, edge_attr).tanh(), batch))
"""
MOLECULES = [*("C" * n + end for n in range(1, 8) for end in ("O", "N", "=O")), "CCO", "C1CCCCC1", "C1CC1.C1CC1"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A user's folder, with their models, a table, and a run of each kind."""
    folder = tmp_path_factory.mktemp("audited")
    (folder / "audited_models.py").write_text(MODELS)
    rows = [f"{smiles},{len(smiles) / 3 + 4 * ('N' in smiles)}" for smiles in MOLECULES]
    (folder / "in.csv").write_text("\n".join(["smiles,size", *rows]))
    common = ["dataset=file", "dataset.path=in.csv", "dataset.targets=[size]", "trainer.max_epochs=1"]
    runs = {
        "sort": ["model.width=8", "model.depth=2", "stability.every=1", "protocol.fractions=[0.6,0.2,0.2]"],
        "layer": ["model=mpnn", "model.layer=audited_models.Conv", "model.width=8", "model.depth=2"],
        "whole": ["model=audited_models.Net", "encoding.kind=rwse"],
    }
    commands = [["train", *common, *settings, f"run_dir={name}"] for name, settings in runs.items()]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.syspath_prepend(folder)
        for command in [*commands, *(["export", name, "--out", f"{name}.zip"] for name in runs)]:
            with pytest.raises(SystemExit, match=r"^0$"):
                main(command)
        yield folder
    del sys.modules["audited_models"]


@pytest.fixture
def audit(folder, tmp_path, holder_command, monkeypatch):
    """Run `holder audit`. Gives audit.json, or with `refused` the message. Plots take most of the time, and are off."""
    monkeypatch.setattr(plots, "_address", lambda figure: "")

    def run(*arguments, refused=False):
        status, printed = holder_command("audit", *arguments, "--out", tmp_path)
        assert status == int(refused), printed
        return printed if refused else json.loads((tmp_path / "audit.json").read_text())

    return run


def first_reports(content):
    return [model["seeds"][0] for model in content["models"]]


def test_a_factory(audit):
    arguments = ["--data", "eps_trees", "--max-pairs", 500, "--seeds", 1]
    assert audit("audited_models:pooled", "--depth", 2, *arguments)["collapsed"]["count"] > 50
    assert "global_add_pool" in audit("audited_models:nodes", *arguments, refused=True)
    assert "--depth" in audit("audited_models:pooled", *arguments, refused=True)
    assert "returns the model" in audit("audited_models:embed", *arguments, refused=True)
    assert "There is no" in audit("absent", *arguments, refused=True)
    assert "--data" in audit("gin", refused=True)


def test_a_run_that_reads_bonds_gets_a_distortion_and_its_errors(audit):
    report = audit("sort", "--data", "in.csv")
    assert report["edge_features"]
    assert report["distortion"] == pytest.approx(report["upper"] / report["lower"])
    assert set(report["withheld"]) == {"exponents"}
    assert report["ceilings"][0]["metric"] == "mae"
    assert [errors["split"] for errors in report["conflicts"]["errors"]] == ["all", "train", "val", "test"]
    across = [sorted(pair) for found in report["duplicates"] for pair in found["examples"]]
    assert across == [[22, 23]]  # the hexagon and the two triangles
    assert "other features" in audit("sort", "--data", "eps_trees", refused=True)
    assert "keeps its own settings" in audit("sort", "--set", "model.width=4", refused=True)


def test_a_model_that_reads_bonds_is_followed_through_training(folder):
    assert 1 <= pd.read_csv("sort/metrics.csv")["distortion"].item() < 100


def test_runs_of_an_outside_layer_and_an_user_model_beside_an_untrained_one(audit):
    content = audit("layer", "whole", "gine", "--seeds", 2, "--set", "model.width=8")
    names = ["Conv (layer)", "untrained Conv (layer)", "Net (whole)", "untrained Net (whole)", "untrained gine"]
    assert [model["name"] for model in content["models"]] == names
    assert [len(model["seeds"]) for model in content["models"]] == [1, 2, 1, 2, 2]
    layer, _, whole, _, _ = reports = first_reports(content)
    assert all(report["upper"] for report in reports)
    assert (layer["depth"], layer["edge_features"], layer["encodings"]) == (2, False, [])
    assert (whole["depth"], whole["edge_features"], whole["encodings"], whole["width"]) == (1, True, ["encoding"], 16)
    assert [stage["name"] for stage in whole["layers"]] == ["layer 1", "readout"]


@pytest.mark.parametrize(("name", "path"), [("layer", "audited_models.Conv"), ("whole", "audited_models.Net")])
def test_an_export_needs_trust_and_then_gives_what_its_run_gives(audit, name, path):
    arguments = [f"{name}.zip", "--data", "in.csv", "--target", "size"]
    assert f"--trust {path}" in audit(*arguments, refused=True)
    assert "holds no graphs" in audit(f"{name}.zip", "--trust", path, refused=True)
    exported, report = audit(*arguments, "--trust", path), audit_named([name], Request()).models[0].reports[0]
    assert exported["spread"]["typical"] == pytest.approx(report.spread.typical)
    assert exported["conflicts"]["count"] == report.conflicts.count


def test_an_export_cannot_have_a_dataset_class_imported(audit, tmp_path):
    (marker := Path("marking.py")).write_text("open('marked', 'w').close()")
    with zipfile.ZipFile("sort.zip") as source, zipfile.ZipFile(tmp_path / "edited.zip", "w") as edited:
        manifest = json.loads(source.read("model.json"))
        manifest["models"][0]["config"]["dataset"] = {"source": f"{marker.stem}.Graphs"}
        edited.writestr("model.json", json.dumps(manifest))
        edited.writestr("models/0.pt", source.read("models/0.pt"))
    assert "holds no graphs" in audit(tmp_path / "edited.zip", refused=True)
    assert not Path("marked").exists()


def test_settings_take_effect_or_are_refused(audit):
    assert measure_distortion("gin", "eps_trees", seeds=1, settings=["dataset.pairs=10"]).reports[0].graphs == 20
    for model, setting, message in [
        ("gin", "model=gcn", "does not choose"),
        ("gin", "dataset.name=x", "gives by name"),
        ("audited_models:pooled", "model.width=4", "builds its own"),
    ]:
        assert message in audit(model, "--data", "in.csv", "--set", setting, refused=True)


def test_an_untrained_class_with_rwse(audit):
    plain, encoded = (
        audit("audited_models.Net", "--data", "in.csv", "--seeds", 1, *more) for more in ([], ["--encoding", "rwse"])
    )
    assert (plain["encodings"], encoded["encodings"]) == ([], ["encoding"])
    assert plain["equivalent"] == encoded["equivalent"] + 1  # the hexagon and the two triangles
    assert encoded["upper"]


def test_a_run_of_a_named_table_is_audited_on_its_own_data(mirror, tmp_path, holder_command):
    short = ["trainer.max_epochs=1", "trainer.limit_train_batches=1", "model.width=8", "model.depth=1"]
    assert holder_command("train", "dataset=esol", *short, f"run_dir={tmp_path}")[0] == 0
    found = measure_distortion(tmp_path, max_pairs=200)
    assert (found.reports[0].graphs, found.untrained) == (1128, False)
    assert found.typical.value >= 1


def test_the_distortion_alone_is_that_of_the_audit(audit):
    found = measure_distortion("gin", "in.csv", seeds=2, settings=["model.width=8"])
    whole = audit("gin", "--data", "in.csv", "--seeds", 2, "--set", "model.width=8")["models"][0]
    assert (found.typical.value, list(found.typical.interval)) == tuple(whole["typical"].values())
    assert whole["layers"] and not found.stages


def test_a_small_file_with_two_columns_of_smiles(folder, tmp_path):
    (data := tmp_path / "two.csv").write_text("smiles_a,smiles_b,y\nC,CCO,0\nC,CCN,1\n")
    request = Request(str(data), ["y"], 1, "smiles_b", seeds=1)
    (report,) = audit_named(["audited_models:pooled"], request).models[0].reports
    assert (report.graphs, report.ceilings[0].best) == (2, 1)


def test_the_manuals_commands_run(audit, holder_command):
    """On this folder's small table and models, in place of the reader's."""
    ours = dict.fromkeys(("esol", "mutag", "molecules.csv", "new.csv"), "in.csv") | {"logS": "size"}
    ours |= {"outputs/sort": "sort", "outputs/mine": "whole", "model.zip": "whole.zip"}
    ours |= {"my_gnn.Net": "audited_models.Net", "my_gnn:build": "audited_models:pooled"}
    manual = (Path(__file__).parents[2] / "docs" / "reference/stability.md").read_text(encoding="utf-8")
    commands = [shlex.split(line, comments=True) for line in re.findall(r"(?m)^holder (.*)", manual)]
    assert {words[0] for words in commands} == {"audit", "distance"}
    for words in commands:
        short = ["--seeds", 1] if words[0] == "audit" else []
        status, printed = holder_command(*(ours.get(word, word) for word in words), *short)
        assert status == 0, printed


def test_ctrl_c_gives_one_line_and_leaves_no_page(folder, tmp_path, holder_command):
    arguments = ["audited_models:interrupted", "--data", "in.csv", "--depth", 1, "--out", tmp_path]
    status, printed = holder_command("audit", *arguments)
    assert (status, printed.strip().count("\n"), list(tmp_path.iterdir())) == (130, 0, [])
    assert printed.strip() == "Interrupted."


def test_a_graph_that_is_too_large_is_refused_before_any_model_is_built_or_run(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 4 * 10**9)
    graphs = [Data(torch.ones(nodes, 1), torch.tensor([[0, 1], [1, 0]])) for nodes in (2, 15_000)]
    torch.save(graphs, tmp_path / "large.pt")
    monkeypatch.setattr("holder.studies.audits.subjects.build_model", pytest.fail)
    with pytest.raises(HolderError, match="a graph of 15,000 nodes needs"):
        audit_named(["sortmpnn"], Request(str(tmp_path / "large.pt")))
    with pytest.raises(HolderError, match="a graph of 15,000 nodes needs"):
        holder.stability.audit(pytest.fail, graphs, depth=1)
