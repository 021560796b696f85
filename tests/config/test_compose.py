import re
import subprocess
import sys
from dataclasses import asdict

import pytest

from holder.config.compose import compose, from_dict, updated
from holder.config.identity import key_of, migrate, settings_of, sources_of
from holder.config.locations import options
from holder.config.overrides import flatten, parse, to_overrides
from holder.config.registry import SOURCES
from holder.config.study.published import nearest_published
from holder.support.errors import HolderError


@pytest.mark.parametrize(
    "changes",
    [{}, {"batch_size": 7}, {"model.depth": 2, "model.dropout": 0.5, "optimizer.lr": 1, "optimizer.options.eps": 0.1}],
)
def test_an_updated_config_is_the_one_that_the_same_overrides_compose_and_shares_nothing(changes):
    config = compose(["dataset=ptc"], reuse=True)
    new = updated(config, changes)
    assert new == compose(["dataset=ptc", *to_overrides(changes)], reuse=True)
    new.logger.tags.append("new")
    assert config == compose(["dataset=ptc"], reuse=True)


@pytest.mark.parametrize(("key", "message"), [("model.depth", "Bad setting model.depth"), ("modle.depth", "Unknown")])
def test_an_update_names_a_bad_key(key, message):
    with pytest.raises(HolderError, match=message):
        updated(compose(["dataset=ptc"], reuse=True), {key: "deep"})


def test_the_pair_chooses_the_recipe_and_the_command_line_wins():
    config = compose(["model=sortmpnn", "dataset=ptc"])
    assert (config.recipe, config.model.depth, config.combine) == ("Table 3", 3, "linear_combination")
    assert (config.blank_method, config.aggregation.collapse) == ("iterative", "vector")
    config = compose(["dataset=ptc", "combine=ltsum", "blank_method=zero", "model.depth=1", "protocol=nested"])
    assert (config.combine, config.blank_method, config.model.depth) == ("ltsum", "zero", 1)
    assert (config.protocol.name, config.model.width) == ("nested", 32)


def test_another_aggregation_leaves_none_of_the_old_options():
    config = compose(
        ["dataset=ptc", "aggregation=torch_geometric.nn.aggr.SoftmaxAggregation", "aggregation.options.t=2"]
    )
    assert (config.blank_method, config.aggregation.collapse, config.aggregation.options) == (None, None, {"t": 2})


def test_a_pair_with_no_recipe_runs_on_defaults():
    assert compose(["model=fswmpnn", "dataset=ptc"]).recipe is None
    assert compose(["dataset=ptc", "recipe=none"]).model.width == 64


def test_every_recipe_names_a_real_pair_and_composes():
    for name in options("recipe"):
        model, _, variant = name.partition("/")
        if variant and model in options("model"):
            datasets = [dataset for dataset in options("dataset") if f"{variant}_".startswith(f"{dataset}_")]
            assert datasets, f"{name} names no dataset"
            needs = [f"dataset.{SOURCES[variant].example}"] if variant in ("file", "ogb", "heterophilous") else []
            chosen = [] if variant in datasets else [f"recipe={name}"]
            assert compose([f"model={model}", f"dataset={max(datasets)}", *chosen, *needs]).recipe, name
        else:
            assert not variant or model in options("recipe"), f"{name} names no model"


@pytest.mark.parametrize("group", ["model", "aggregation", "blank_method", "combine", "protocol", "trainer", "logger"])
def test_every_option_composes_and_survives_saving(group):
    for option in options(group):
        config = compose(["dataset=mutag", f"{group}={option}"])
        assert from_dict(asdict(config)) == config


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model.widht=3", "Did you mean 'model.width'"),
        ("+model.widht=3", "Did you mean 'model.width'"),
        ("lr=0.1", "optimizer.lr"),
        ("dataset.fractions=[0.5,0.3,0.2]", "Did you mean protocol.fractions"),
        ("dataset=mine.csv", "dataset=file dataset.path=FILE"),
        ("dataset=mutagg", "Did you mean 'mutag'"),
        ("recipe=comon", "Unknown recipe"),
        ("model=gin blank_method=zero", "blank_method=zero has no meaning for model=gin"),
        ("model=adaptmpnn aggregation.collapse=vector", "no meaning for aggregation=adaptive_relu"),
        ("esan.architecture=dss", "without esan.policy"),
        ("model.width=wide", "model.width"),
        ("model.width=0", "must be above 0"),
        ("optimizer.lr=nan", "must be above 0"),
        ("trainer.limit_val_batches=0", "count of batches"),
        ("seed=0,1", "Add -m"),
        ("dataset=tu", "dataset.name=ENZYMES"),
        ("mutag", "Write KEY=VALUE"),
        ("optimizer.name=a(b", "quote it"),
    ],
)
def test_bad_settings_get_one_line_with_the_way_out(overrides, message):
    with pytest.raises(HolderError, match=re.escape(message)) as error:
        compose(overrides.split())
    assert "\n" not in str(error.value)


def test_a_config_error_comes_before_torch_is_loaded():
    program = (
        "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules));"
        "from holder.cli.main import main; main(['train', 'model=gin', 'blank_method=zero'])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "False\n", 1)


def test_values_as_the_wandb_agent_prints_them():
    from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

    values = {"model.norm": None, "shuffle": True, "protocol.fractions": [0.6, 0.2, 0.2], "optimizer.lr": 1e-5}
    values |= {"dataset": "file", "dataset.path": "/data (1).csv", "dataset.targets": ["IC50 (nM)", "a, b", "1"]}
    command = create_sweep_command_args({"args": {key: {"value": value} for key, value in values.items()}})
    composed = dict(flatten(asdict(compose(command["args_no_hyphens"])))) | {"dataset": "file"}
    assert {key: composed[key] for key in values} == values


@pytest.mark.parametrize("typed", ["[IC50 (nM)]", "IC50 (nM)", "['IC50 (nM)']", '["IC50 (nM)"]'])
def test_column_names_work_as_typed(typed):
    assert parse(f"dataset.targets={typed}")[1] == ["IC50 (nM)"]


@pytest.mark.parametrize(
    "value", ["it's", "a\\b", "x=y", "null", "1", "é (2)", "a,b", 1e-05, None, False, ["a b", "c'd"]]
)
def test_values_survive_the_command_line(value):
    key = "dataset.targets" if isinstance(value, list) else "optimizer.name"
    assert parse(*to_overrides({key: value})) == (key, value)


def key(*overrides):
    config = compose(overrides)
    return key_of(settings_of(config), sources_of(config))


def test_a_trial_is_known_by_what_decides_its_result(tmp_path):
    assert key() == key("jobs=2", "logger=wandb", "run_dir=elsewhere", "trainer.devices=2", "trainer=cpu")
    assert len({key(), key("seed=1"), key("model.width=65"), key("trainer.precision=bf16-mixed")}) == 4
    for name, text in {"a": "1", "b": "1", "c": "2"}.items():
        (tmp_path / name).write_text(text)
    first, same, other = (key("dataset=file", f"dataset.path={tmp_path / name}") for name in "abc")
    assert first == same != other


def test_a_key_added_later_does_not_change_an_identity():
    assert migrate({"seed": 1}) == migrate({"seed": 1, "model.feed_forward": False})


@pytest.mark.parametrize(
    ("overrides", "mean", "changes"),
    [
        ("dataset=mutag seed=3 jobs=2", 0.9099, []),
        ("dataset=peptides_struct", 0.2464, []),
        ("dataset=peptides_func model=gcn", 0.686, []),
        ("dataset=zinc_esan esan.architecture=dss esan.policy=ego_plus", 0.121, []),
        ("dataset=nci109 trainer.max_epochs=5 protocol=nested", 0.8275, ["protocol.name", "trainer.max_epochs"]),
    ],
)
def test_the_published_score_needs_the_published_settings(overrides, mean, changes):
    cell = nearest_published(compose(overrides.split(), reuse=True))
    assert (cell.score.mean, list(cell.changes)) == (mean, changes)


@pytest.mark.parametrize(
    "overrides",
    [
        "dataset=zinc_esan model=adaptmpnn esan.architecture=dss esan.policy=ego_plus optimizer.weight_decay=0",
        "dataset=ptc aggregation=sort blank_method=zero combine=ltsum model.norm=None protocol=nested",
        "dataset=esol recipe=common model.residual=false trainer.max_epochs=2 protocol.fractions=[0.5,0.25,0.25]",
    ],
)
def test_reusing_merged_files_gives_what_hydra_gives(overrides):
    compose([*overrides.split(), "model.depth=1"], reuse=True)
    assert compose(overrides.split(), reuse=True) == compose(overrides.split())


def test_hydras_own_key_for_the_folder_is_read(tmp_path):
    assert compose([f"hydra.run.dir={tmp_path}"]).run_dir == str(tmp_path)


@pytest.mark.parametrize(
    ("accelerator", "gpus", "pairs"), [("gpu", "", 20000), ("auto", "", 1000), ("auto", "0", 20000), ("cpu", "0", 1000)]
)
def test_the_alignment_budget_follows_the_device_that_is_asked_for(monkeypatch, accelerator, gpus, pairs):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
    config = compose(["dataset=alignment", "model=fgnn", f"trainer.accelerator={accelerator}"])
    assert config.dataset.train_pairs == pairs


def test_a_group_file_without_its_first_line_is_told_so(tmp_path):
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset" / "mine.yaml").write_text("dataset: {source: tu, name: ENZYMES}")
    with pytest.raises(HolderError, match="# @package _global_"):
        compose(["dataset=mine"], [tmp_path])
