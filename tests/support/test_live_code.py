"""The identity of classes that were defined in a notebook or in a function."""

import pytest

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
