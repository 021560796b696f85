import pytest
import torch
from torch_geometric.data import Data

from holder.config.compose import compose
from holder.config.identity import settings_of
from holder.data.dataset import GraphDataset
from holder.data.schema import Features, Task
from holder.data.store import GraphStore
from holder.kernels.trees import forest
from holder.support.errors import HolderError
from holder.training import callbacks
from holder.training.build.datasets import LoadedData
from holder.training.experiment import run_experiment

SMALL = ["dataset=zinc_esan", "model.width=4", "model.depth=2", "batch_size=4", "trainer.accelerator=cpu"]


@pytest.fixture
def data():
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


def test_a_stopped_run_resumes_bit_for_bit_on_shared_trees(data, tmp_path, monkeypatch):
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
    assert any(in_training)


def test_the_switch_is_no_part_of_a_trial_and_true_is_refused_with_dropout(data, tmp_path):
    assert settings_of(compose([*SMALL, "share_trees=false"])) == settings_of(compose(SMALL))
    with pytest.raises(HolderError, match=r"share_trees=true.*dropout"):
        run_experiment(compose([*SMALL, "share_trees=true", "model.dropout=0.1", f"run_dir={tmp_path}/r"]), data=data)
