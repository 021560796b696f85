import runpy
from pathlib import Path

import pytest
import torch
from torch_geometric.utils import degree

from holder.nn import SortConv

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_every_convolution_classifies_the_nodes_of_a_graph_with_hubs():
    example = runpy.run_path(str(EXAMPLES / "node_classification.py"))
    degrees = degree(example["hub_graph"]().edge_index[1])
    assert degrees.max() > 15 * degrees.median()
    scores = example["main"](["--generated", "--epochs", "25"])
    assert list(scores) == ["GCNConv", "SortConv", "FSWConv"]
    assert min(scores.values()) > 0.85  # a node's own features allow about 0.63


def test_a_sort_readout_tells_clouds_with_equal_moments_apart():
    scores = runpy.run_path(str(EXAMPLES / "point_clouds.py"))["main"](["--steps", "50"])
    assert scores["sort"] > 0.85 and scores["mean"] < 0.5


def test_a_sort_model_learns_a_planted_motif():
    short = ["--layers", "SortConv", "--seeds", "1", "--epochs", "200", "--nodes", "2", "--steps", "10"]
    scores = runpy.run_path(str(EXAMPLES / "explain_motifs.py"))["main"](short)
    assert scores["SortConv", "accuracy"] > 0.8


@pytest.mark.parametrize("reads_motif", [True, False])
def test_the_explanation_of_a_sort_layer_finds_the_edges_that_it_reads(reads_motif):
    example = runpy.run_path(str(EXAMPLES / "explain_motifs.py"))
    torch.manual_seed(0)
    graph = example["houses"]()
    target, in_motif = graph.edge_index[1], graph.edge_mask.bool()
    node = int(target[~in_motif & (graph.y[target] > 0)][0])  # where a house is attached

    class CountsMarkedEdges(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = SortConv(1, 1, max_degree=int(degree(target).max()), edge_dim=1, blank="zero")
            for parameter in self.parameters():
                parameter.data.fill_(0.5)

        def forward(self, x, edge_index):
            counts = self.conv(torch.zeros(len(x), 1), edge_index, edge_attr=(in_motif == reads_motif)[:, None].float())
            return counts * torch.nn.functional.one_hot(graph.y)

    assert example["auroc"](CountsMarkedEdges(), graph, node, 30) == reads_motif
