"""A stored model runs no code without consent, and none that has changed since it was trained.

The marker module, and the text that is handed to PyG's Sequential, only create a file in the test's folder.
"""

import json
import shutil
import sys
import zipfile
from dataclasses import asdict
from pathlib import Path

import pytest
import torch

import holder
from holder.config import identity
from holder.config.compose import compose, updated
from holder.config.identity import settings_of
from holder.config.known_safe import is_known_safe
from holder.config.locations import as_yaml
from holder.config.overrides import parse
from holder.config.study.file import read_study
from holder.runs.checkpoints import checkpoint_bytes
from holder.runs.folder import RunFolder
from holder.studies.reproduction import Reproduction

STORED = Path(__file__).parents[2] / "stored"
MARK = "open('ran', 'w').close()"
SEQUENTIAL = {"input_args": "x, edge_index", "modules": [[f"lambda x: {MARK}", "x -> x"]]}
NAMED = {
    "Sequential": {"model.layer": "torch_geometric.nn.Sequential", "model.options": SEQUENTIAL},
    "aggregation": {"aggregation.name": "marker.Aggregation"},
    "readout": {"model.readout": "marker:Aggregation"},
    "network": {"model.network": "marker.Net"},
    "looked-up option": {"model.layer": "torch_geometric.nn.SAGEConv", "model.options": {"aggr": "Unlisted"}},
    "task": {"dataset.task": "marker.Task"},
}
CONV = """
class Conv(nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)

    def forward(self, x, edge_index):
        return super().forward(x).relu()
"""


@pytest.fixture
def marker(own_module):
    own_module("marker", f"{MARK}\nclass Aggregation: ...")
    yield
    assert not Path("ran").exists() and "marker" not in sys.modules


def foreign(changes):
    """Write the run folder `theirs` and the export theirs.zip, whose configs have these changes."""
    folder = RunFolder(shutil.copytree(STORED / "format2" / "holdout", "theirs"))
    config = folder.config()
    sections = {key: value for key, value in changes.items() if key != "model.options"}
    config = updated(config, sections)
    config.model.options = changes.get("model.options", {})
    Path("theirs/config.yaml").write_text(as_yaml(asdict(config)))
    Path("theirs/run.json").write_text(json.dumps(folder.identity() | {"settings": settings_of(config)}))
    with zipfile.ZipFile("theirs.zip", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": 1, "models": [{"config": asdict(config), "sources": {}}]}))
        archive.write("theirs/fits/holdout/model.ckpt", "models/0.pt")


@pytest.mark.parametrize("stored", ["theirs", "theirs.zip"])
@pytest.mark.parametrize("route", NAMED)
def test_every_command_refuses_before_any_code_runs(route, stored, marker, holder_command):
    foreign(NAMED[route])
    data = STORED / "molecules.csv"
    Path("a.txt").write_text("0 1\n1 2\n")
    commands = [
        ("predict", stored, data, "--out", "out.csv"),
        ("evaluate", stored, data),
        ("export", stored, "--out", "again.zip"),
        ("audit", stored, "--data", data),
        ("align", "a.txt", "a.txt", "--model", stored, "--out", "out.csv"),
    ]
    if route != "task":  # which init_from does not take over
        commands.append(
            ("train", "dataset=file", f"dataset.path={data}", "dataset.targets=[size]", f"init_from={stored}")
        )
    for command in commands:
        status, printed = holder_command(*command)
        assert status != 0 and "If you trust it" in " ".join(printed.split()), command
    with pytest.raises(holder.HolderError, match="trust="):
        holder.load(stored, trust=["another.Class"])


@pytest.mark.parametrize("field", ["objective", "kind"])
def test_a_task_among_the_weights_needs_consent_too(field, marker):
    foreign({})
    path = Path("theirs/fits/holdout/model.ckpt")
    saved = torch.load(path, weights_only=True)
    saved["blueprint"]["task"][field] = "marker.Task"
    path.write_bytes(checkpoint_bytes(saved))
    with pytest.raises(holder.HolderError, match=r"--trust marker\.Task"):
        holder.load("theirs")


def test_what_only_training_names_is_not_imported(marker, holder_command):
    named = {"dataset.source": "marker:graphs", "optimizer.name": "marker.Adam", "loss.name": "marker.Loss"}
    foreign(named | {"callbacks.a._target_": "marker.Callback"})
    assert holder.load("theirs").task.targets
    assert holder_command("compare", "theirs", "--out", "out")[0] == 0
    assert "--trust marker:graphs" in " ".join(holder_command("audit", "theirs")[1].split())


def test_a_built_in_part_takes_no_options_from_a_stored_config(marker):
    foreign({"aggregation.options.readout": "anything"})
    with pytest.raises(holder.HolderError, match="takes none"):
        holder.load("theirs")


def test_a_folders_python_path_is_never_searched(marker, tmp_path):
    foreign({"model.layer": "brought.Conv", "python_path": [str(tmp_path / "theirs")]})
    Path("theirs/brought.py").write_text(MARK)
    with pytest.raises(holder.HolderError, match=r"--trust brought\.Conv"):
        holder.load("theirs")
    with pytest.raises(holder.HolderError, match="no module brought"):
        holder.load("theirs", trust=["brought.Conv"])
    assert str(tmp_path / "theirs") not in sys.path


def test_options_are_checked_at_any_depth():
    path = "torch_geometric.nn.conv.pna_conv.PNAConv"
    assert is_known_safe(path, {"aggregators": ["max", "std"], "towers": 2, "act_kwargs": {"inplace": True}})
    assert not is_known_safe(path, {"aggregators": ["max", "other"]})
    assert not is_known_safe(path, {"act_kwargs": {"inner": ["other"]}})
    assert not is_known_safe("torch_geometric_x.nn.PNAConv", {})


def test_an_own_run_needs_no_consent_until_its_code_changes(tiny, own_module, tmp_path, monkeypatch):
    own_module("conv", CONV)
    settings = [*tiny, "model.layer=conv.Conv", "trainer.max_epochs=1"]
    run = holder.train(*settings).run_dir
    assert compose([*tiny, f"init_from={run}"]).model.layer == "conv.Conv"

    own_module(
        "conv", '"""A layer."""\n' + CONV.replace("        return", '        """Linear."""  # so\n        return')
    )
    assert holder.load(run).result and RunFolder.of(compose(settings)).path == run
    own_module("conv", CONV.replace("relu", "tanh"))
    with pytest.raises(holder.HolderError, match=r"code of conv\.Conv has changed"):
        holder.load(run)

    own_module("conv", CONV)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "colleague"))
    with pytest.raises(holder.HolderError, match=r"--trust conv\.Conv"):
        holder.load(run)
    with pytest.raises(holder.HolderError, match=r"add model\.layer=conv\.Conv"):
        compose([*tiny, f"init_from={run}"])
    assert compose([*tiny, f"init_from={run}", "model.layer=conv.Conv"]).model.width == 8
    holder.train(*settings)  # its command again
    assert holder.load(run).result


def test_a_released_run_with_a_users_class_resumes_under_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    config = RunFolder(STORED / "format2" / "own").config()
    config.run_dir, config.python_path = None, [str(STORED)]
    config.dataset.path = str(STORED / "molecules.csv")
    then = json.loads((STORED / "format2" / "own" / "run.json").read_text())["sources"]
    old = shutil.copytree(STORED / "format2" / "own", tmp_path / "outputs" / identity.folder_name(config, then))
    monkeypatch.chdir(tmp_path)
    assert RunFolder.of(config).path == old


def test_a_released_study_with_a_users_class_keeps_its_records(tiny, own_module, monkeypatch):
    own_module("conv", CONV)
    Path("study.yaml").write_text("rows: [model=mpnn model.layer=conv.Conv]")
    study, overrides = read_study("study.yaml"), dict(map(parse, tiny))
    with monkeypatch.context() as released:
        hash_of = identity.source_hash
        released.setattr(identity, "source_hash", lambda name, roots, **_: hash_of(name, roots, verbatim=True))
        Reproduction(study, Path("out"), overrides=overrides).run_here()
    (record,) = Path("out/records").iterdir()
    record.unlink()  # as if it had been interrupted
    again = Reproduction(study, Path("out"), overrides=overrides)
    again.run_here()
    assert list(Path("out/records").iterdir()) == [record] and len(list(Path("out/trials").iterdir())) == 1
    assert again.results()[0].ours is not None
