import json
import math
import re
from functools import partial

import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist
from torch_geometric.data import Data
from torch_geometric.nn import GIN, global_add_pool
from torch_geometric.transforms import AddRandomWalkPE
from torch_geometric.utils import to_undirected

from holder.data.sources.synthetic import eps_tree_pair
from holder.distances import tmd_matrix
from holder.distances.graphs import relabelled
from holder.nn import FGNN, SortMPNN
from holder.stability import audit
from holder.support.errors import HolderError

TREES = [tree for eps in torch.linspace(0.1, 0.9, 10).tolist() for tree in eps_tree_pair(4, eps)]


def total(batch):
    return global_add_pool(batch.x.float(), batch.batch)


def ring(*sizes, **attributes):
    """Disjoint cycles with the feature 1."""
    nodes = torch.arange(sum(sizes))
    edges = to_undirected(torch.stack([nodes, torch.cat([part.roll(1) for part in nodes.split(sizes)])]))
    return Data(torch.ones(len(nodes), 1), edges, **attributes)


@pytest.fixture(scope="module")
def gin():
    torch.manual_seed(0)
    model = GIN(1, 32, 2)
    return lambda batch: global_add_pool(model(batch.x, batch.edge_index), batch.batch)


def test_gin_collapses_eps_trees_and_the_page_says_so(gin, tmp_path):
    report = audit(gin, TREES, depth=2, name="<script>$x^{$</script>")
    assert report.collapsed.count >= 8
    assert all(pair.second == pair.first + 1 and pair.tmd > 0 for pair in report.collapsed.worst)
    assert report.distortion == math.inf
    assert [ceiling.best for ceiling in report.ceilings] == [0.5, 0.5, 1, 1]

    html = report.save(tmp_path).read_text()
    assert "<script" not in html
    assert "&lt;script&gt;" in html
    assert {link[:15] for link in re.findall(r'(?:src|href)="([^"]*)', html)} == {"data:image/png;"}
    content = json.loads((tmp_path / "audit.json").read_text(), parse_constant=pytest.fail)
    assert (content["format"], content["distortion"], content["unbounded"]) == (1, None, True)
    assert content["collapsed"]["count"] == report.collapsed.count


def test_sortmpnn_collapses_none_and_is_left_as_it_was():
    torch.manual_seed(0)
    model = SortMPNN(1, 32, 2, max_degree=5, max_nodes=43, dropout=0.5)
    report = audit(model, TREES, depth=2)
    assert not report.collapsed
    assert 1 <= report.distortion == report.upper / report.lower < 20
    assert [exponent.slope for exponent in report.exponents] == pytest.approx([1] * 5, abs=0.2)
    assert model.training
    assert next(model.parameters()).dtype == torch.float32


def test_a_sample_of_pairs_still_finds_the_collapsed_ones(gin):
    graphs = TREES + [TREES[0]] * 8
    report = audit(gin, graphs, depth=2, max_pairs=3)
    assert not report.all_pairs
    assert report.collapsed.count >= audit(gin, TREES, depth=2).collapsed.count - 1 > 5


def test_constants_and_bfloat16():
    report = audit(lambda batch: total(batch) ** 2, [Data(torch.tensor([[x]])) for x in (1.0, 1.0002, 3.0)], depth=0)
    assert (report.lower, report.upper) == pytest.approx((2, 4), rel=1e-3)
    assert (report.collapsed.count, report.bfloat16.count) == (0, 1)
    assert "no labels" in report.withheld["ceiling"]


def test_families_are_lifted_to_the_input_width_and_a_small_sort_is_stretched_for_them():
    torch.manual_seed(0)
    graphs = [Data(torch.rand(n, 6), ring(n).edge_index) for n in (3, 4, 5)]
    model = SortMPNN(6, 16, 1, max_degree=2, max_nodes=6)
    for embed in (model, lambda batch: model(batch.x, batch.edge_index, batch.batch)):
        report = audit(embed, graphs, depth=1)
        assert report.exponents[-1].family == "ε-trees, depth 1"
        assert [exponent.slope for exponent in report.exponents] == pytest.approx([1] * 4, abs=0.3)
    with pytest.raises(HolderError, match="at most 6"):
        model(torch.rand(7, 6), ring(7).edge_index)


def test_a_family_that_the_model_refuses_is_reported():
    def edgeless(batch):
        if batch.num_edges:
            raise ValueError("no edges, please")
        return total(batch)

    report = audit(edgeless, [Data(torch.rand(n, 2)) for n in (1, 2)], depth=1)
    assert len(report.exponents) == 3
    assert "no edges, please" in report.withheld["exponent on ε-trees, depth 1"]


def test_categories_withhold_the_exponents():
    report = audit(total, [Data(torch.tensor([[0], [code]])) for code in range(3)], depth=1)
    assert "categories" in report.withheld["exponents"]
    assert report.distortion == pytest.approx(2)


def test_edge_features_enter_the_distance_and_the_ceiling_if_the_model_reads_them():
    graphs = [ring(n, edge_attr=torch.full((2 * n, 1), w), y=torch.tensor(w > 1)) for n in (3, 4) for w in (1.0, 2.0)]
    splits = {"train": [0], "test": [1]}
    blind = audit(total, graphs, depth=1, splits=splits)
    assert (blind.distortion, blind.ceilings[1].best, blind.duplicates[0].count) == (1, 0.5, 1)

    report = audit(lambda b: global_add_pool(b.edge_attr, b.batch[b.edge_index[0]]), graphs, depth=1, splits=splits)
    distances = tmd_matrix(graphs, depth=1, edge_features=True)[np.triu_indices(4, 1)]
    ratios = pdist([[6], [12], [8], [16]]) / distances
    assert (report.lower, report.upper) == pytest.approx((ratios.min(), ratios.max()))
    assert (report.edge_features, report.ceilings[1].best, report.duplicates[0].count) == (True, 1, 0)


class WithWalks(torch.nn.Module):
    def forward(self, x, edge_index, batch, random_walk_pe):
        return global_add_pool(torch.cat([x, random_walk_pe], dim=1), batch)


def test_a_module_with_rwse_is_held_against_a_distance_that_sees_it():
    graphs = [AddRandomWalkPE(3)(ring(*sizes, y=y)) for y, sizes in enumerate([(6,), (3, 3), (4,)])]
    report = audit(WithWalks(), graphs, depth=0)
    assert (report.encodings, report.equivalent, len(report.exponents)) == (("random_walk_pe",), 0, 3)
    assert report.upper == pytest.approx(1)  # each graph's nodes are all alike, so the sum loses nothing
    assert "encodings" in report.withheld["ceiling"]
    assert audit(total, graphs, depth=0).encodings == ()

    denied = audit(WithWalks(), graphs, depth=0, encodings=False)
    assert "separates 1 pairs whose TMD is 0" in denied.withheld["upper constant and distortion"]
    assert "Withheld: upper constant" in denied.html()


@pytest.mark.parametrize("edge_dim", [None, 1])
@pytest.mark.parametrize("build", [partial(SortMPNN, max_degree=2, max_nodes=4), partial(FGNN, norm=None)])
def test_a_module_gets_the_edge_features_that_it_was_built_for_and_y_may_be_a_name(build, edge_dim):
    torch.manual_seed(0)
    graphs = [ring(n, edge_attr=torch.full((2 * n, 1), float(n)), y=name) for n, name in ((3, "odd"), (4, "even"))]
    report = audit(build(1, 8, 1, edge_dim=edge_dim), graphs, depth=1)
    assert report.edge_features == bool(edge_dim)
    assert report.ceilings[0].best == 1


def test_the_ceiling_and_duplicates():
    graphs = [ring(6), ring(3, 3), ring(6), ring(4)]
    report = audit(total, graphs, depth=1, labels=["a", "b", "a", "b"], splits={"train": [0], "test": [2, 3]})
    ceiling = report.ceilings[-1]
    assert (ceiling.depth, ceiling.classes, ceiling.conflicting, ceiling.best) == (None, 2, 3, 0.75)
    assert ceiling.examples == [[0, 1]]
    assert [(found.count, found.size, found.examples) for found in report.duplicates] == [(1, 2, [[0, 2]])]

    labels = torch.tensor([[1.5, torch.nan], [2.5, 7], [5.5, torch.nan], [9, 1]])
    ceiling = audit(total, graphs, depth=0, labels=labels).ceilings[0]
    assert (ceiling.metric, ceiling.best) == ("mae", pytest.approx(4 / 6))


def test_equivalent_graphs_alone_give_no_constants():
    report = audit(total, [ring(6), ring(3, 3)], depth=1)
    assert "positive TMD" in report.withheld["constants"]
    assert "Withheld: constants" in report.html()


def test_a_model_that_depends_on_node_order_is_named():
    graphs = [Data(torch.arange(1.0, n)[:, None]) for n in (5, 6, 7)]
    assert "order of the nodes" in audit(lambda batch: batch.x[batch.ptr[:-1]], graphs, depth=0).notes[0]


def test_relabelling_moves_features_with_their_nodes_and_edges():
    graph = ring(5, 4)
    graph.x = torch.arange(9.0)[:, None]
    graph.pe, graph.edge_attr = -graph.x, graph.edge_index.T.float()
    twin = relabelled(graph, torch.Generator().manual_seed(0))
    assert not torch.equal(twin.x, graph.x)
    assert torch.equal(twin.pe, -twin.x)
    assert torch.equal(twin.edge_attr, twin.x[twin.edge_index.T, 0])


@pytest.mark.parametrize(
    ("embed", "options", "message"),
    [
        (GIN(1, 4, 2), {}, r"(?s)one row a graph.*\[860, 4\].*global_add_pool"),
        (lambda batch: total(batch)[:, 0], {}, "reshape"),
        (lambda batch: (total(batch), 0), {}, "returned a tuple"),
        (lambda batch: total(batch) / 0, {}, "graph 0 holds NaN"),
        ("gin", {}, "a module or a function"),
        (total, {"labels": [0, 1]}, "each of the 20 graphs"),
        (total, {"splits": ["train"] * 20}, "maps each name"),
        (total, {"splits": {"test": [20]}}, "split 'test'"),
    ],
)
def test_bad_input(embed, options, message):
    with pytest.raises(HolderError, match=message):
        audit(embed, TREES, depth=2, **options)


def test_a_model_of_floats_on_categories_is_told_so():
    graphs = [Data(torch.tensor([[n]])) for n in (1, 2)]
    with pytest.raises(HolderError, match="features are integers"):
        audit(lambda batch: torch.nn.Linear(1, 2)(batch.x), graphs, depth=0)
