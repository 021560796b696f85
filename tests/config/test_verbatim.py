from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from holder.config.compose import compose, from_dict, updated
from holder.config.overrides import parse, to_overrides
from holder.runs.folder import RunFolder

NAMES = ["${seed}", "cost ${", "???", r"\alpha_{1}", r"a\${b}", "end\\", r"C:\\share\n", "it's ${oc.env:HOME}", "1e3"]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_when_composed_handed_on_stored_and_reloaded(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text("smiles\nCCO\n")
    columns = [f"dataset.targets=[y,{name}]", f"dataset.smiles_column={name}"]
    config = compose(["dataset=file", f"dataset.path={name}", *columns, "run_dir=out/${a}???"], reuse=True)
    assert (config.dataset.targets, config.dataset.smiles_column) == (["y", name], name)
    assert (config.dataset.path, config.run_dir) == (str(tmp_path / name), str(tmp_path / "out/${a}???"))
    assert from_dict(asdict(config)) == config == updated(config, {"seed": config.seed})
    RunFolder.of(config).begin(config, "hash")
    assert RunFolder(config.run_dir).config() == config


@given(st.lists(st.text("a$?{}\\'\",[]= ", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=3))
def test_any_names_survive_the_trip_through_an_override(names):
    assert parse(*to_overrides({"dataset.targets": names}))[1] == names


def test_hydras_references_and_escapes_work_where_no_file_has_that_name(tmp_path, monkeypatch):
    monkeypatch.setenv("TABLES", str(tmp_path))
    paths = ["dataset.path=${oc.env:TABLES}/a.csv", "run_dir=${oc.env:TABLES}/${seed}"]
    config = compose(["dataset=file", *paths, r"dataset.targets=[log\(S\)\,\ M]", "seed=7"])
    assert (config.dataset.path, config.run_dir) == (str(tmp_path / "a.csv"), str(tmp_path / "7"))
    assert config.dataset.targets == ["log(S), M"]


def test_such_names_are_printed_and_such_a_config_folder_is_read(holder_command, tmp_path):
    (folder := tmp_path / "${mine}" / "trainer").mkdir(parents=True)
    (folder / "short.yaml").write_text("max_epochs: 17\n")
    settings = ["trainer=short", "dataset=file", "dataset.path=a.csv", "dataset.targets=[${y]"]
    status, printed = holder_command("train", "--cfg", "job", "--config-dir", folder.parent, *settings)
    assert status == 0 and "- ${y\n" in printed and "max_epochs: 17" in printed
