import csv
import json
import signal
from dataclasses import replace

import pytest
import torch
from torch_geometric.data import Data

from holder.config.compose import compose
from holder.data.dataset import GraphDataset
from holder.data.schema import Features, Task
from holder.data.store import GraphStore
from holder.runs.records import origin_of, provenance
from holder.support.errors import HolderError
from holder.training import callbacks
from holder.training.build.datasets import LoadedData, load_data, parts_of
from holder.training.experiment import run_experiment


def weights(folder, fit="holdout"):
    return torch.load(folder / "fits" / fit / "last.ckpt", weights_only=True)["state_dict"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("model", "accuracy"), [("sortmpnn", 1), ("adaptmpnn", 1), ("smoothmpnn", 0.5), ("gcn", 0.5)])
def test_only_the_stable_models_learn_the_trees(model, accuracy, tmp_path, holder_command):
    status, printed = holder_command("train", f"model={model}", "trainer=cpu", f"run_dir={tmp_path}")
    result = json.loads((tmp_path / "result.json").read_text())
    assert (status, result["mean"], result["metric"], result["protocol"]) == (0, accuracy, "accuracy", "holdout")
    assert result["backend"] == ("numba" if accuracy == 1 else "torch")
    assert "published" in printed and "Table 2" in printed
    assert {"format", "std", "parameters", "seconds_per_epoch", "seed", "data_hash", "versions", "commit"} <= {*result}
    seconds = [float(row["seconds"]) for row in csv.DictReader((tmp_path / "metrics.csv").read_text().splitlines())]
    assert len(seconds) == 10 and result["seconds_per_epoch"] == pytest.approx(sum(seconds[1:]) / 9, abs=1e-5)
    assert (tmp_path / "curves.png").stat().st_size and (tmp_path / "config.yaml").stat().st_size


@pytest.mark.parametrize(
    "overrides",
    [
        *(f"model={model}" for model in ("gin", "gine", "gat", "graphsage", "gatedgcn", "edge_free", "fswmpnn")),
        *(f"model={model} model.depth=1" for model in ("mgnn", "lgnn", "fgnn")),
        "model=mpnn aggregation=max model.readout=sort combine=concat",
        "model=mpnn aggregation=torch_geometric.nn.aggr.SoftmaxAggregation aggregation.options.learn=true",
        "model=mpnn aggregation=torch_geometric.nn.aggr.LSTMAggregation model.readout=mean",
        "esan.policy=node_deleted esan.architecture=dss blank_method=iterative",
        "encoding.kind=lappe encoding.size=3 encoding.width=2 model.budget=900",
        "trainer.precision=bf16-mixed trainer.gradient_clip_val=1 model.norm=batch trainer.limit_train_batches=0.01",
        "stability.every=1 protocol=nested protocol.folds=2 protocol.inner_fraction=0.3",
    ],
)
def test_variants_train(overrides, tiny, tmp_path):
    config = compose([*tiny, "trainer.max_epochs=1", *overrides.split(), f"run_dir={tmp_path}"])
    result = run_experiment(config)
    assert 0 <= result["mean"] <= 1 and 0 < result["parameters"] <= (config.model.budget or 10**5)
    assert ("distortion" in (tmp_path / "metrics.csv").read_text()) == bool(config.stability.every)


def test_a_fit_that_moves_to_another_device_names_both(tiny, tmp_path, monkeypatch):
    def stop(message):
        if "row" in message:
            raise InterruptedError

    config = compose([*tiny, f"run_dir={tmp_path}"])
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr("holder.training.fit.device_name", lambda device: "A40")
        run_experiment(config, report=stop)
    assert run_experiment(config)["device"].startswith("A40 and CPU (")


@pytest.mark.parametrize("epochs_before", [1, 3])  # within the first fit, and within the second
def test_a_run_that_other_code_began_names_both(epochs_before, tiny, tmp_path, monkeypatch):
    rows = []

    def stop(message):
        rows.extend(message.keys() & {"row"})
        if len(rows) == epochs_before:
            raise InterruptedError

    monkeypatch.setattr(callbacks, "CHECKPOINT_SECONDS", 0)
    config = compose([*tiny, "protocol=nested", "protocol.folds=2", "trainer.max_epochs=2", f"run_dir={tmp_path}"])
    now = provenance()
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setitem(now, "code", "other")
        patch.setitem(now, "commit", "abc-edited")
        run_experiment(config, report=stop)
    monkeypatch.setitem(now, "commit", "def")
    result = run_experiment(config)
    assert (result["code"], result["commit"]) == (f"other and {now['code']}", "abc-edited and def")


def test_a_checkpoint_that_names_no_code_is_not_put_down_to_the_present_code():
    now = {"code": "new", "commit": "def", "device": "CPU"}
    both = {"code": "unknown and new", "commit": "unknown and def", "device": "A40 and CPU"}
    assert origin_of({"device": "A40"}, now) == origin_of(both, now) == both
    assert origin_of(now | {"commit": None}, now | {"commit": None})["commit"] is None  # installed from a wheel


def test_an_interrupted_run_ends_bit_for_bit_like_an_unbroken_one(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(callbacks, "CHECKPOINT_SECONDS", 0)
    tiny += [
        "model.dropout=0.2",
        "model.norm=batch",
        "schedule.name=cosine",
        "schedule.warmup=1",
        "trainer.max_epochs=5",
    ]
    unbroken, again = (run_experiment(compose([*tiny, f"run_dir={tmp_path / name}"])) for name in "ab")
    epochs = []

    def stop_twice(message):
        if "row" in message:
            epochs.append(message["row"]["epoch"])
            if epochs[-1] in (2, 5):
                raise InterruptedError

    config = compose([*tiny, f"run_dir={tmp_path / 'c'}"])
    for _ in range(2):
        with pytest.raises(InterruptedError):
            run_experiment(config, report=stop_twice)
    resumed = run_experiment(config, report=stop_twice)
    assert epochs == [1, 2, 3, 4, 5]
    assert unbroken["scores"] == again["scores"] == resumed["scores"]
    for name in "bc":
        torch.testing.assert_close(weights(tmp_path / name), weights(tmp_path / "a"), rtol=0, atol=0)
    run_experiment(compose([*tiny, "seed=1", f"run_dir={tmp_path / 'd'}"]))
    assert not weights(tmp_path / "d")["head.0.weight"].equal(weights(tmp_path / "a")["head.0.weight"])


def test_ctrl_c_says_how_to_go_on_and_sigterm_stays_the_processs(tiny, tmp_path, monkeypatch, holder_command):
    def handlers():
        return signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)

    def interrupt(*arguments):
        seen.append(handlers())
        raise KeyboardInterrupt

    seen = [handlers()]
    monkeypatch.setattr(callbacks.Saver, "on_train_batch_end", interrupt)
    status, printed = holder_command("train", *tiny, f"run_dir={tmp_path}")
    assert status == 130 and "resumes" in printed and seen == [handlers()] * 2


def test_a_folder_with_something_else_in_it_is_left_alone(tiny, tmp_path, holder_command):
    assert holder_command("train", *tiny, f"run_dir={tmp_path / 'run'}")[0] == 0
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "config.yaml").write_text("mine")
    before = contents(tmp_path)
    status, printed = holder_command("train", *tiny, "model.width=9", f"run_dir={tmp_path / 'run'}")
    assert status == 1 and "model.width is 8 there and 9 here" in printed
    status, printed = holder_command("train", *tiny, f"run_dir={tmp_path / 'notes'}")
    assert status == 1 and "not a run folder" in printed
    status, printed = holder_command("train", *tiny, f"run_dir={tmp_path / 'run'}")
    assert status == 0 and "already ended" in printed
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("optimizer.lr=1e30", "NaN or infinite in epoch 1"),
        ("model.max_degree=2", "reaches 5"),
        ("model.budget=3", "Raise"),
        ("model.width=1000000", "GB of memory"),
    ],
)
def test_a_run_that_cannot_work_says_why(override, message, tiny, tmp_path, holder_command):
    status, printed = holder_command("train", *tiny, override, f"run_dir={tmp_path}")
    assert status == 1 and message in printed and not (tmp_path / "result.json").exists()


def test_a_full_gpu_is_one_message(tiny, tmp_path, monkeypatch):
    def fill(*arguments):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(callbacks.Saver, "on_train_batch_end", fill)
    with pytest.raises(HolderError, match="lower batch_size"):
        run_experiment(compose([*tiny, f"run_dir={tmp_path}"]))


def test_a_job_given_a_gpu_that_torch_cannot_use_stops(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(HolderError, match="names a GPU"):
        run_experiment(compose([*tiny, "trainer.accelerator=auto", f"run_dir={tmp_path}"]))


def test_a_score_counts_graphs_and_not_nodes(tmp_path):
    graphs = [Data(x=torch.zeros(nodes, 1), y=torch.tensor([y])) for nodes, y in [(3, 0.0), (50, 1.0)] * 3]
    split = dict(zip(["train", "val", "test"], torch.arange(6).split(2), strict=True))
    dataset = GraphDataset(
        "d", GraphStore.from_graphs(graphs), Task("regression", "mae", ("y",)), Features("float", 1), split=split
    )
    config = compose(["recipe=none", "model.depth=0", "trainer.max_epochs=1", "batch_size=1", f"run_dir={tmp_path}"])
    result = run_experiment(config, data=LoadedData(dataset, "hash"))
    outputs = torch.load(tmp_path / "fits" / "holdout" / "outputs.pt", weights_only=True)["outputs"]["test"]
    assert result["mean"] == pytest.approx((outputs.flatten() - torch.tensor([0, 1])).abs().mean().item())


def test_test_labels_choose_nothing_under_nested(tiny, tmp_path, monkeypatch):
    search = tmp_path / "search.yaml"
    search.write_text("method: grid\nparameters: {model.width: {values: [4, 8]}, model.depth: {values: [0, 1]}}")
    tiny += ["protocol=nested", "protocol.folds=2", "protocol.inner_fraction=0.3", f"protocol.search={search}"]
    data = load_data(compose(tiny))
    parts = parts_of(compose(tiny), data.dataset, 0)
    y = data.dataset.store.y.clone()
    y[parts["test"]] = 1 - y[parts["test"]]
    flipped = replace(data, dataset=replace(data.dataset, store=data.dataset.store.with_columns(y=y)))
    a, b = (
        run_experiment(compose([*tiny, f"run_dir={tmp_path / n}"]), data=d) for n, d in [("a", data), ("b", flipped)]
    )
    assert (a["fits"][0], a["epochs"][0]) == (b["fits"][0], b["epochs"][0])
    assert a["scores"][0] == pytest.approx(1 - b["scores"][0]) and a["scores"][0] != 0.5
