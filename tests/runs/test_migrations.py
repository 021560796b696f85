"""Yesterday's command, on the folder that an earlier release left, goes on under that release's defaults."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import holder
from holder.config.compose import compose, updated
from holder.config.identity import folder_name, settings_of, sources_of
from holder.config.study.file import read_study
from holder.runs.folder import RunFolder
from holder.runs.migrations import as_begun, earlier_defaults
from holder.studies.reproduction import Reproduction
from holder.training.build.datasets import load_data, prepare

STORED = Path(__file__).parents[1] / "stored"
TRIAL = "gine-molecules-9a32130f4ac1"
COMMAND = [
    *("model=gine", "dataset=file", f"dataset.path={STORED / 'molecules.csv'}", "dataset.targets=[size]"),
    *("model.width=4", "model.depth=1", "trainer.max_epochs=2"),
]
formats = pytest.mark.parametrize("stored", sorted(STORED.glob("format*")), ids=lambda path: path.name)


class InProcess:
    """A pool that only prepares data."""

    def run(self, jobs):
        return enumerate(prepare(**job.arguments, report=None) for job in jobs)


@formats
def test_a_run_is_found_under_its_old_name_and_not_trained_again(stored, tmp_path, monkeypatch, holder_command):
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(stored / "study" / "trials" / TRIAL, tmp_path / "outputs" / TRIAL)
    status, printed = holder_command("train", *COMMAND)
    assert status == 0 and "dataset.repeats=null" in printed and "already ended" in printed
    assert list(folder.parent.iterdir()) == [folder]
    assert holder.train(*COMMAND, f"run_dir={folder}").result == RunFolder(stored / "study/trials" / TRIAL).result()
    with pytest.raises(holder.HolderError, match=r"dataset\.repeats is null there and group here"):
        holder.train(*COMMAND, f"run_dir={folder}", "dataset.repeats=group")


@pytest.mark.parametrize(
    ("command", "earlier"),
    [
        ("dataset=tu dataset.name=ENZYMES", "protocol=xu"),
        ("dataset=esol", "dataset.chirality=null dataset.repeats=null"),
        ("dataset=esol dataset.chirality=cip", "dataset.repeats=null"),
    ],
)
def test_only_a_folder_of_an_earlier_release_keeps_earlier_defaults(command, earlier, tmp_path):
    now, then = (compose(words.split(), reuse=True) for words in (command, f"{command} {earlier}"))
    then = updated(then, earlier_defaults(then, f"{command} {earlier}".split()))  # those of the features
    then.run_dir = str(tmp_path / folder_name(then, sources_of(then)))
    folder, given = RunFolder(then.run_dir), command.split()
    folder.begin(then, "hash")
    assert as_begun(now, given, tmp_path) is now
    (folder.path / "run.json").write_text(json.dumps(folder.identity() | {"reader": 2}))
    assert settings_of(as_begun(now, given, tmp_path)) == settings_of(then)


@formats
def test_a_study_keeps_its_records_and_names_its_settings(stored, tmp_path, holder_command):
    out = shutil.copytree(stored / "study", tmp_path / "out")
    for _ in range(2):
        study = Reproduction(read_study(str(STORED / "study.yaml")), out)
        study.run(InProcess())
    holder_command("reproduce", STORED / "study.yaml", "--merge", out, "--out", tmp_path / "merged")
    then, now = (pd.read_csv(folder / "results.csv") for folder in (stored / "study", tmp_path / "merged"))
    assert now["ours"].equals(then["ours"]) and now["scale"].str.contains("dataset.repeats=null").all()
    assert not (out / "previous").exists()
    fresh = Reproduction(study.study, tmp_path / "fresh")
    assert {trial.config.dataset.repeats for trial in fresh.trials.values()} == {"group"}


@formats
def test_a_study_reads_molecules_as_the_release_that_began_it(stored, tmp_path):
    """Also for a further seed, whose scores join those of the others."""
    out = shutil.copytree(stored / "study", tmp_path / "out")
    trials = Reproduction(read_study(str(STORED / "study.yaml")), out, overrides={"seed": [0, 1]}).trials
    assert [trial.config.dataset.first_reader for trial in trials.values()] == [stored.name == "format1"] * 4


def flagged(train=True):
    return [Data(num_nodes=2 + i + 20 * train, y=torch.tensor([i / 4])) for i in range(20 if train else 10)]


@pytest.mark.parametrize(("earlier", "nodes", "graphs"), [([], 4, 30), (["dataset.repeats=null"], 5, 20)])
def test_an_earlier_config_is_read_to_the_graphs_that_it_had(tmp_path, earlier, nodes, graphs):
    rows = ["[H]/N=C(N)/C", *("C" * size for size in range(1, 20))]
    (tmp_path / "a.csv").write_text("smiles,y\n" + "".join(f"{row},{i / 4}\n" for i, row in enumerate(rows)))
    file = compose(["dataset=file", f"dataset.path={tmp_path / 'a.csv'}", "dataset.targets=[y]", *earlier])
    assert load_data(file).dataset.store.node_ptr[1] == nodes
    assert len(load_data(compose([f"dataset={__name__}:flagged", *earlier])).dataset) == graphs


def test_a_table_notes_the_share_of_repeats_where_its_records_have_one(tmp_path):
    out = shutil.copytree(STORED / "format2" / "study", tmp_path / "out")
    for path in out.glob("records/*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"repeated": 0.25}))
    Reproduction(read_study(str(STORED / "study.yaml")), out, as_before=True).render()
    for name in ("table.md", "comparison.md"):
        assert "repeat a training graph: 25% in molecules" in (out / name).read_text()
