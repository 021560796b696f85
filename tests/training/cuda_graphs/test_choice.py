"""Whole runs. With a GPU they replay CUDA graphs; without one, tapes."""

import csv
import json

import pytest
import torch

from benchmarks.workloads import molecules
from holder.config.compose import compose
from holder.config.identity import settings_of
from holder.support.errors import HolderError
from holder.training import callbacks
from holder.training.cuda_graphs import choice, shapes
from holder.training.cuda_graphs.replayer import Replayer
from holder.training.experiment import run_experiment
from tests.tape import tape_recorder

SMALL = ["protocol=holdout", "model.width=8", "model.depth=2", "model.norm=batch", "batch_size=12", "model.dropout=0"]
SCHEDULE = ["schedule.name=step", "schedule.every=1", "optimizer.lr=0.003", "+optimizer.options.eps=0.001"]


def curves(folder):
    rows = csv.DictReader((folder / "metrics.csv").read_text().splitlines())
    return [float(row[key]) for row in rows for key in ("train_loss", "val_loss", "lr")]


@pytest.fixture
def replays(monkeypatch):
    """The losses of the steps that were replayed."""
    losses, call = [], Replayer.__call__

    def counted(self, graphs):
        if (loss := call(self, graphs)) is not None:
            losses.append(loss)
        return loss

    monkeypatch.setattr(Replayer, "__call__", counted)
    return losses


@pytest.fixture
def train(tmp_path, device, monkeypatch):
    if device.type == "cpu":  # on a GPU each fit needs its own recorder, whose pool of memory ends with its graphs
        monkeypatch.setattr(choice, "recorder_for", lambda device: tape_recorder)
    for shares in ("FULL_BATCH_SHARES", "LAST_BATCH_SHARES"):
        monkeypatch.setattr(shapes, shares, (1.0,))
    monkeypatch.setattr(shapes, "SAMPLES", 500)
    choice._say_once.cache_clear()

    lines = [
        json.dumps({"edges": graph.edge_index.T.tolist(), "node_labels": labels, "target": labels.count(0) / 7})
        for number, graph in enumerate(molecules(40, 10, 0.4, 20, 8))
        for labels in [[node * number % 5 for node in range(graph.num_nodes)]]
    ]
    (tmp_path / "graphs.jsonl").write_text("\n".join(lines))
    data = ("dataset=file", f"dataset.path={tmp_path / 'graphs.jsonl'}")

    def run(name, *overrides):
        own = [f"run_dir={tmp_path / name}", f"trainer.accelerator={device.type}", "trainer.max_epochs=3"]
        run_experiment(compose([*data, *SMALL, *SCHEDULE, *own, *overrides]))
        return curves(tmp_path / name)

    return run


def test_the_curves_of_a_replayed_run_are_those_of_an_ordinary_one(train, replays):
    ordinary = train("ordinary", "trainer.gradient_clip_val=1")
    assert not replays  # `auto` is off
    assert train("replayed", "trainer.gradient_clip_val=1", "replay=true") == pytest.approx(ordinary, rel=2e-3)
    assert len(replays) == 9


def test_on_a_cpu_the_padded_step_runs_eagerly(mirror, tmp_path, replays, monkeypatch):
    monkeypatch.delenv("HOLDER_BACKEND", raising=False)
    settings = ["dataset=mutag", "protocol=holdout", "model.dropout=0", "trainer=cpu", "trainer.max_epochs=2"]
    for replay in ("false", "true"):
        run_experiment(compose([*settings, *SCHEDULE, f"replay={replay}", f"run_dir={tmp_path / replay}"]))
    assert len(replays) == 6 and curves(tmp_path / "true") == pytest.approx(curves(tmp_path / "false"), rel=1e-3)


def test_a_run_with_dropout_resumes_as_if_unbroken_and_either_step_can_go_on(train, monkeypatch):
    monkeypatch.setattr(callbacks, "CHECKPOINT_SECONDS", 0)
    settings = ["replay=true", "model.dropout=0.3"]
    whole = train("whole", *settings)
    train("parts", *settings, "trainer.max_epochs=1")
    assert train("parts", *settings) == pytest.approx(whole, rel=1e-3)
    assert len(train("parts", *settings, "replay=false", "trainer.max_epochs=4")) == 12


def test_lightnings_checkpoints_count_the_replayed_steps(train, tmp_path):
    train("run", "replay=true", "+callbacks.saver._target_=pytorch_lightning.callbacks.ModelCheckpoint")
    assert [path.name for path in tmp_path.rglob("epoch=*.ckpt")] == ["epoch=3-step=9.ckpt"]


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("optimizer.name=rmsprop", "not a fused Adam"),
        ("trainer.accumulate_grad_batches=2", "accumulate_grad_batches"),
        ("+callbacks.own._target_=pytorch_lightning.Callback", "the callback own"),
        ("model.layer=torch_geometric.nn.GENConv", "BatchNorm1d would count"),
        ("model=gps", "wait for the"),
        ("model=gcn", "wait for the"),
    ],
)
def test_true_stops_where_it_cannot_apply(override, cause, train):
    with pytest.raises(HolderError, match=f"replay=true cannot apply.*{cause}.*replay=false"):
        train("run", "replay=true", override)


def test_auto_says_once_that_it_takes_the_ordinary_step(train, device, replays, monkeypatch, capsys):
    ordinary = train("ordinary", "model=gcn")
    monkeypatch.setattr(choice, "AUTO_DEVICES", (device.type,))
    for name in ("first", "second"):
        assert train(name, "model=gcn") == pytest.approx(ordinary, rel=1e-3)
    assert not replays and capsys.readouterr().err.count("takes the ordinary step") == 1


def test_a_replay_that_differs_is_dropped_with_a_warning(train, replays, monkeypatch):
    def stale(run):
        outcome = run()
        return lambda: outcome

    monkeypatch.setattr(choice, "recorder_for", lambda device: stale)
    with pytest.warns(RuntimeWarning, match="ordinary step, because replaying changed") as warned:
        dropped = train("dropped", "replay=true")
    assert not replays and sum("replaying" in str(warning.message) for warning in warned) == 1
    assert dropped == pytest.approx(train("ordinary"), rel=1e-3)


def test_auto_takes_the_ordinary_step_if_a_trial_finds_no_memory_beside_the_graphs(
    train, device, replays, monkeypatch, capsys
):
    padded = Replayer._padded

    def crowded(self, shape):
        if len(self.replays) == len(self.padders):
            raise torch.OutOfMemoryError
        return padded(self, shape)

    monkeypatch.setattr(Replayer, "_padded", crowded)
    monkeypatch.setattr(choice, "AUTO_DEVICES", (device.type,))
    assert len(train("run", "trainer.max_epochs=1")) == 3
    assert not replays and "no memory for a second step" in capsys.readouterr().err


def test_tf32_holds_while_training_and_is_part_of_the_trial(train, monkeypatch):
    seen, start = [], choice.Replay.__init__
    monkeypatch.setattr(
        choice.Replay,
        "__init__",
        lambda *args, **more: seen.append(torch.get_float32_matmul_precision()) or start(*args, **more),
    )
    train("run", "trainer.matmul_precision=high", "replay=true", "trainer.max_epochs=1")
    assert seen == ["high"] and torch.get_float32_matmul_precision() == "highest"
    assert settings_of(compose(["replay=true"])) == settings_of(compose([]))
    assert "trainer.matmul_precision" in settings_of(compose(["trainer.matmul_precision=high"]))
