from dataclasses import replace
from unittest import mock

import pytest
import torch
from torch_geometric.data import Data

from holder.config.compose import compose
from holder.config.identity import settings_of
from holder.data.dataset import GraphDataset
from holder.data.schema import Features, Task
from holder.data.store import GraphStore
from holder.data.trees import BagSettings, TreeStore
from holder.kernels.trees import forest
from holder.kernels.trees.catalogue import Catalogue
from holder.support.errors import HolderError
from holder.training import trees
from holder.training.build.datasets import LoadedData
from holder.training.experiment import run_experiment
from holder.training.loop import callbacks

SMALL = ["dataset=zinc_esan", "model.width=4", "model.depth=2", "batch_size=4", "trainer.accelerator=cpu"]


@pytest.fixture
def data(monkeypatch, tmp_path):
    monkeypatch.setenv("HOLDER_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr(trees, "SLOTS", range(2**20))
    torch.manual_seed(0)
    graphs = [
        Data(torch.randint(3, (n, 1)), torch.randint(n, (2, n)), torch.randint(2, (n, 1)), torch.randn(1))
        for n in range(2, 14)
    ]
    split = dict(zip(["train", "val", "test"], torch.randperm(12).split([8, 2, 2]), strict=True))
    features = Features("categorical", 1, (3,)), Features("categorical", 1, (2,))
    dataset = GraphDataset(
        "d", GraphStore.from_graphs(graphs), Task("regression", "mae", ("y",)), *features, split=split
    )
    return LoadedData(dataset, "hash")


@pytest.fixture
def numberings():
    with mock.patch.object(Catalogue, "of", wraps=Catalogue.of) as spy:
        yield spy


def test_a_stopped_run_resumes_bit_for_bit_on_the_cached_trees(data, numberings, tmp_path, monkeypatch):
    monkeypatch.setattr(callbacks, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("holder.nn.fast.trees.BAGS_FROM", 1)
    in_training, grow = [], forest.grow_forest
    monkeypatch.setattr(forest, "grow_forest", lambda *args: in_training.append(torch.is_grad_enabled()) or grow(*args))

    def run(name, *overrides, **options):
        config = compose([*SMALL, "trainer.max_epochs=3", f"run_dir={tmp_path / name}", *overrides])
        run_experiment(config, data=data, **options)
        return torch.load(tmp_path / name / "fits" / "holdout" / "last.ckpt", weights_only=True)

    def stop(message):
        if message.get("row", {}).get("epoch") == 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        run("stopped", report=stop)
    resumed, unbroken, plain = run("stopped"), run("unbroken"), run("plain", "share_trees=false")
    torch.testing.assert_close(resumed["state_dict"], unbroken["state_dict"], rtol=0, atol=0)
    assert unbroken["history"][0]["train_loss"] == pytest.approx(plain["history"][0]["train_loss"], rel=1e-3)
    assert numberings.call_count == 1 and not any(in_training)


def test_other_labels_share_the_catalogue_and_other_bags_do_not(data, numberings):
    store = TreeStore(**vars(data.dataset.store), bags=BagSettings("ego", 1, 2, True))
    for each in (store, replace(store, y=store.y + 1), replace(store, bags=BagSettings("ego", 2, 2, True))):
        each.cut([0])
    assert numberings.call_count == 2


def test_a_cache_that_cannot_be_written_does_not_stop_the_run(data, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    batch = TreeStore(**vars(data.dataset.store), bags=BagSettings("ego", 1, 2, True)).cut([0, 1])
    assert batch.nodes.trees.forest.copies.sum() == 2**2 + 3**2


def test_the_switch_is_no_part_of_a_trial_and_true_is_refused_with_dropout(data, tmp_path):
    assert settings_of(compose([*SMALL, "share_trees=false"])) == settings_of(compose(SMALL))
    with pytest.raises(HolderError, match=r"share_trees=true.*dropout"):
        run_experiment(compose([*SMALL, "share_trees=true", "model.dropout=0.1", f"run_dir={tmp_path}/r"]), data=data)
