"""What users of Hydra and Lightning expect."""

import csv
import json
import runpy
from pathlib import Path

import pytest
import torch

import holder
from holder.config.compose import compose


def weights(folder):
    return torch.load(Path(folder, "fits/holdout/last.ckpt"), weights_only=True)["state_dict"]


def same_weights(first, second):
    return all(torch.equal(value, weights(second)[key]) for key, value in weights(first).items())


def epochs(folder):
    return list(csv.DictReader(Path(folder, "metrics.csv").read_text().splitlines()))


def test_an_experiment_file_and_a_removed_key(tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /model: gin\n  - override /dataset: mutag\n"
        "model: {width: 11}\ntrainer: {gradient_clip_val: 2.0}\n"
    )
    config = compose(["+experiment=mine"], [tmp_path])
    assert (config.model.layer, config.dataset.name, config.model.width, config.model.depth) == ("gin", "MUTAG", 11, 4)
    config = compose(["+experiment=mine", "model.width=5", "~trainer.gradient_clip_val"], [tmp_path])
    assert (config.model.width, config.trainer.gradient_clip_val) == (5, None)


def test_an_extended_run_equals_one_that_was_as_long_from_the_start(tiny, tmp_path):
    short = holder.train(*tiny, max_epochs=2, run_dir=tmp_path / "extended").result
    for name in ("extended", "whole"):
        holder.train(*tiny, max_epochs=4, run_dir=tmp_path / name)
    assert same_weights(tmp_path / "extended", tmp_path / "whole") and len(epochs(tmp_path / "extended")) == 4
    assert json.loads((tmp_path / "extended/earlier/2/result.json").read_text()) == short
    with pytest.raises(holder.HolderError, match="max_epochs"):
        holder.train(*tiny, max_epochs=3, run_dir=tmp_path / "extended")


def test_callbacks_come_from_the_config(tiny, own_module):
    own_module(
        "hooks",
        """
        import pathlib, pytorch_lightning

        class Count(pytorch_lightning.Callback):
            def __init__(self, file):
                self.file = pathlib.Path(file)
            def on_train_epoch_end(self, trainer, module):
                self.file.write_text(str(trainer.current_epoch))
        """,
    )
    stop = {
        "_target_": "pytorch_lightning.callbacks.EarlyStopping",
        "monitor": "val_loss",
        "min_delta": 9,
        "patience": 2,
    }
    overrides = [f"+callbacks.stop.{key}={value}" for key, value in stop.items()]
    overrides += ["+callbacks.count._target_=hooks.Count", "+callbacks.count.file=seen"]
    holder.train(*tiny, *overrides, max_epochs=9, run_dir="run")
    assert len(epochs("run")) == 3 and Path("seen").read_text() == "2"


def test_tensorboard_gets_each_epoch(tiny, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    holder.train(*tiny, logger="tensorboard", run_dir=tmp_path)
    (file,) = tmp_path.glob("tensorboard/**/events*")
    logged = [event.value for event in EventAccumulator(str(file)).Reload().Scalars("val_loss")]
    assert logged == pytest.approx([float(row["val_loss"]) for row in epochs(tmp_path)], rel=1e-4)


def test_a_fast_dev_run_leaves_nothing(tiny, tmp_path, monkeypatch, holder_command):
    monkeypatch.chdir(tmp_path)
    assert holder_command("train", *tiny, "trainer.fast_dev_run=true")[0] == 0
    assert not list(tmp_path.iterdir())


def test_a_run_that_meets_max_time_says_so(tiny, tmp_path):
    result = holder.train(*tiny, "trainer.max_time=00:00:00:01", max_epochs=10**5, run_dir=tmp_path).result
    assert len(epochs(tmp_path)) < 10**5 and "max_time" in result["scale"]


@pytest.mark.parametrize(
    "overrides",
    [
        "optimizer.name=RMSprop optimizer.options.momentum=0.5",
        "optimizer.name=torch.optim.SGD",
        "loss.name=CrossEntropyLoss loss.options.weight=[1.0,3.0]",
    ],
)
def test_another_optimiser_or_loss_changes_the_weights(overrides, tiny, tmp_path):
    holder.train(*tiny, max_epochs=1, run_dir=tmp_path / "usual")
    holder.train(*tiny, *overrides.split(), max_epochs=1, run_dir=tmp_path / "other")
    assert not same_weights(tmp_path / "usual", tmp_path / "other")


def test_the_search_with_optuna_goes_on_and_chooses_on_validation(tiny, tmp_path):
    search = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "optuna_search.py"))["search"]
    overrides = [*tiny, "trainer.max_epochs=1"]
    search(overrides, 2, tmp_path)
    best = search(overrides, 3, tmp_path)
    results = [json.loads(path.read_text()) for path in tmp_path.glob("trial*/result.json")]
    assert len({result["settings"]["optimizer.lr"] for result in results}) == len(results) == 3
    assert best.result["validation"] == max(result["validation"] for result in results)
