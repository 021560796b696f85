"""A model reads features by what its training part shows: their scale, and which categories occur."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import holder
from holder.data.schema import Features
from holder.runs.checkpoints import load_checkpoint, save_checkpoint
from holder.training.build.columns import ColumnStatistics

TINY = {"width": 8, "depth": 1, "max_epochs": 2, "accelerator": "cpu"}
PATH = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])


def real_graphs(times=1.0, plus=0.0, count=40):
    values = torch.randn(count, 10, generator=torch.Generator().manual_seed(0))
    return [
        Data(row[:6].view(3, 2) * times + plus, PATH, row[6:].view(4, 1) * times + plus, y=row.sum().view(1))
        for row in values
    ]


def test_real_columns_are_standardised_and_the_others_stay_zeros_and_ones():
    rows = torch.tensor([[10.0, 0, 1000, 1, 7, 0], [20, 1, 1100, 1, 7, 0], [30, 0, 1000, 1, 7, 0]])
    columns = ColumnStatistics.of(rows, standardise=True)
    scaler, z = columns.module(Features("float", 6)), 1.5**0.5
    expected = [[-z, 0, 0, 1, 1, 0], [0, 1, 1, 1, 1, 0], [z, 0, 0, 1, 1, 0]]
    torch.testing.assert_close(scaler(rows), torch.tensor(expected))
    new = torch.tensor([[20.0, 0, 1000, 1, 500, 1]])  # the last two columns were constant
    assert scaler(new).tolist() == [[0, 0, 0, 1, 1, 0]]
    assert columns.unseen(new).tolist() == [[0, 4], [0, 5]]


@pytest.mark.parametrize(
    "choice",
    [{"stability": {"every": 1}}, {"model": "whole_model.Net"}, {"model": "gine", "share_trees": True}],
    ids=["built in", "whole model", "shared trees"],
)
def test_the_units_of_features_change_no_prediction(choice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "whole_model.py").write_text(WHOLE_MODEL)
    settings = TINY | choice | {"optimizer": {"name": "sgd"}}
    plain, moved = real_graphs(), real_graphs(100, 1000)
    first, second = holder.fit(plain, **settings), holder.fit(moved, **settings)
    assert second.result["mean"] == pytest.approx(first.result["mean"], rel=1e-3)
    second.export("model.zip")
    exported = holder.load("model.zip", trust=["whole_model.Net"])
    np.testing.assert_allclose(exported.predict(moved), first.predict(plain), atol=1e-2)
    np.testing.assert_allclose(exported.embed(moved), first.embed(plain), atol=1e-2)


WHOLE_MODEL = """
from torch import nn
from torch_geometric.nn import GINEConv, global_add_pool

class Net(nn.Module):
    def __init__(self, in_channels, out_channels, edge_dim):
        super().__init__()
        self.conv = GINEConv(nn.Linear(in_channels, out_channels), edge_dim=edge_dim)

    def forward(self, x, edge_index, edge_attr, batch):
        return global_add_pool(self.conv(x, edge_index, edge_attr), batch)
"""


def test_the_scaling_comes_from_the_training_part_and_stays_with_the_weights(tmp_path):
    def shift(model):
        return load_checkpoint(model.run_dir / "fits/holdout/model.ckpt")["blueprint"]["node_columns"]["shift"]

    train, val, test = real_graphs(), real_graphs(plus=50, count=4), real_graphs(plus=90, count=4)
    first = holder.fit(train, val=val, test=test, run_dir=tmp_path / "first", **TINY)
    assert shift(first) == pytest.approx(torch.cat([graph.x for graph in train]).mean(0).tolist(), abs=1e-6)
    second = holder.fit(real_graphs(2, 1), init_from=first.run_dir, max_epochs=1, run_dir=tmp_path / "second")
    assert shift(second) == shift(first)


def test_a_start_keeps_what_it_has_learned_and_learns_the_rest():
    now, then = ColumnStatistics(shift=(5, 6, 0), scale=(2, 3, 0)), ColumnStatistics(shift=(1, 0, 0), scale=(4, 0, 0))
    assert now.after(then) == ColumnStatistics(shift=(1, 6, 0), scale=(4, 3, 0))
    assert now.after(ColumnStatistics()) == ColumnStatistics(shift=(0, 0, 0), scale=(1, 1, 0))
    assert ColumnStatistics(seen=((2, 0),)).after(ColumnStatistics(seen=((0, 1),))).seen == ((2, 0, 1),)


@pytest.mark.parametrize("values", [None, [0.5, 1.5, 3.0]], ids=["embedded", "one-hot"])
def test_a_label_of_the_test_part_alone_is_flagged_and_its_weights_are_not_read(values, tmp_path, holder_command):
    def graph(node, edge, split, size):
        labels = {"node_labels": ["a", "b", node], "edge_labels": ["p", edge], "node_features": values}
        return {"edges": [[0, 1], [1, 2]], "target": size / 7, "split": split} | labels

    rows = [graph("ab"[i % 2], "pq"[i // 2 % 2], "train", i) for i in range(12)]
    rows += [graph("a", "r", "val", 1), graph("b", "s", "val", 2)]
    rows += [graph(node, edge, "test", 3) for node, edge in ("yp", "zp", "yr", "ys")]
    data, run = tmp_path / "graphs.jsonl", tmp_path / "run"
    data.write_text("\n".join(json.dumps({k: v for k, v in row.items() if v is not None}) for row in rows))
    holder.train(dataset="file", path=data, split_column="split", run_dir=run, **TINY)
    assert holder_command("predict", run, data, "--out", tmp_path / "out.csv")[0] == 0
    held_out, predicted = (pd.read_csv(path)[-4:] for path in (run / "predictions.csv", tmp_path / "out.csv"))
    y, z, yr, ys = held_out["predicted_target"]
    assert y == pytest.approx(z, abs=1e-6) and yr == pytest.approx(ys, abs=1e-6)
    assert predicted["predicted_target"].tolist() == pytest.approx([y, z, yr, ys], abs=1e-6)
    assert held_out["warning"].tolist() == predicted["warning"].tolist()
    assert held_out["warning"].iloc[2] == "edge labels unseen in training: r; node labels unseen in training: y"


@pytest.mark.parametrize("masked", [True, False])
def test_no_molecule_is_predicted_from_an_untrained_embedding(masked, tmp_path):
    smiles = ["C" * length + end for length in range(1, 11) for end in "ON"]
    pd.DataFrame({"smiles": smiles, "y": np.arange(20) / 7}).to_csv(data := tmp_path / "data.csv", index=False)
    run, new = tmp_path / "run", ["CC[Se]C", "CC[O-]", "CC#N", "CCO"]
    settings = {"model.edge_features": "shared", "mask_unseen": masked, "weight_decay": 0, **TINY}
    before = holder.train(dataset="file", path=data, targets=["y"], run_dir=run, **settings).predict_table(new)
    flags = before["warning"].tolist()
    assert "types unseen in training: Se" in flags[0] and "charge" in flags[1] and "bond features" in flags[2]
    assert not flags[3]

    saved = load_checkpoint(path := run / "fits/holdout/model.ckpt")
    selenium, anion, triple = 33, 119 + 5 + 12 + 4, 2
    saved["state_dict"]["encoder.weight"][[selenium, anion]] = 1000
    saved["state_dict"]["edge_encoder.weight"][triple] = 1000
    save_checkpoint(path, saved)
    assert holder.load(run).predict_table(new)["predicted_y"].tolist() == before["predicted_y"].tolist()
