"""The identity of classes that were defined in a notebook or in a function."""

import linecache
from pathlib import Path

import pytest
import torch

from holder.config.user_classes import path_of, source_hash

NOTEBOOK = """
from torch import nn
from torch_geometric.nn import GATConv, GCNConv, MessagePassing

WIDTHS, Conv, unrelated = [8, 16], GCNConv, 1

class Layer(MessagePassing):
    scale = 2

    def forward(self, x, edge_index):
        return self.scale * self.propagate(edge_index, x=x).relu()

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.unrelated = nn.ModuleList([Layer(), *(Conv(4, width) for width in WIDTHS)])
"""


def hash_of(target):
    return source_hash(path_of(target), [])


def net(cells):
    exec(cells, namespace := {"__name__": "__main__"})
    return namespace["Net"]


@pytest.mark.parametrize(
    ("old", "new"), [("relu", "tanh"), ("[8, 16]", "[8, 32]"), ("GCNConv, 1", "GATConv, 1"), ("scale = 2", "scale = 3")]
)
def test_an_edit_of_what_a_notebooks_model_uses_makes_it_another(old, new):
    assert hash_of(net(NOTEBOOK)) != hash_of(net(NOTEBOOK.replace(old, new)))


def test_building_the_model_and_other_variables_leave_it_the_same():
    before = hash_of(first := net(NOTEBOOK))
    first()
    assert before == hash_of(first) == hash_of(net(NOTEBOOK.replace("GCNConv, 1", "GCNConv, 2")))


def test_factories_that_differ_only_in_a_captured_value_are_told_apart():
    def factory(width):
        def make():
            return width

        return make

    assert hash_of(factory(8)) == hash_of(factory(8)) != hash_of(factory(16))


def in_a_cell(cells, monkeypatch):
    """As IPython runs it, which keeps the source of each cell."""
    name = f"<cell {len(linecache.cache)}>"
    monkeypatch.setitem(linecache.cache, name, (len(cells), None, cells.splitlines(keepends=True), name))
    exec(compile(cells, name, "exec"), namespace := {"__name__": "__main__"})
    return namespace["Net"]


def test_a_notebooks_comments_and_docstrings_are_no_edit(monkeypatch):
    commented = NOTEBOOK.replace("        super()", '        """Two layers."""\n        # first\n        super()')
    plain, commented, edited = (
        hash_of(in_a_cell(cells, monkeypatch)) for cells in (NOTEBOOK, commented, NOTEBOOK.replace("relu", "tanh"))
    )
    assert plain == commented != edited


def test_captured_tensors_that_print_alike_are_told_apart():
    def factory(weights):
        def make():
            return weights

        return make

    assert hash_of(factory(torch.tensor(1.0))) != hash_of(factory(torch.tensor(1.0) + 1e-6))


def test_a_modules_hash_never_changes_since_models_store_it():
    assert source_hash("own_layer.MeanConv", [str(Path(__file__).parents[1] / "stored")]) == "1c0916741b3c31a2"
