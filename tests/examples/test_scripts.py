import runpy
from pathlib import Path

from torch_geometric.utils import degree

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


def test_a_sort_model_learns_a_planted_motif_and_is_explained():
    short = ["--layers", "SortConv", "--seeds", "1", "--epochs", "200", "--nodes", "2", "--steps", "10"]
    scores = runpy.run_path(str(EXAMPLES / "explain_motifs.py"))["main"](short)
    assert scores["SortConv", "accuracy"] > 0.8
    assert scores["SortConv", "AUROC"] != 0.5  # which an empty mask would give
