import json
import math
import re
from functools import partial

import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GIN, global_add_pool
from torch_geometric.utils import to_undirected

from holder.data.sources.synthetic import eps_tree_pair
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

    page = report.save(tmp_path).read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert {link[:15] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image/png;"}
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


def test_families_are_lifted_to_the_input_width_and_refusals_are_reported():
    graphs = [Data(torch.rand(n, 6), ring(n).edge_index) for n in (3, 4, 5)]
    report = audit(SortMPNN(6, 16, 1, max_degree=2, max_nodes=6), graphs, depth=1)
    assert [exponent.slope for exponent in report.exponents] == pytest.approx([1] * 3, abs=0.05)
    assert "at most 2" in report.withheld["exponent on ε-trees, depth 1"]


def test_categories_withhold_the_exponents():
    report = audit(total, [Data(torch.tensor([[0], [code]])) for code in range(3)], depth=1)
    assert "categories" in report.withheld["exponents"]
    assert report.distortion == pytest.approx(2)


def test_edge_features_withhold_what_tmd_cannot_bound_and_raise_the_ceiling():
    graphs = [ring(n, edge_attr=torch.full((2 * n, 1), w), y=torch.tensor(w > 1)) for n in (3, 4) for w in (1.0, 2.0)]
    splits = {"train": [0], "test": [1]}
    blind = audit(total, graphs, depth=1, splits=splits)
    assert (blind.distortion, blind.ceilings[1].best, blind.duplicates[0].count) == (1, 0.5, 1)

    report = audit(lambda b: global_add_pool(b.edge_attr, b.batch[b.edge_index[0]]), graphs, depth=1, splits=splits)
    assert (report.upper, report.distortion, report.exponents) == (None, None, [])
    assert report.lower > 0
    assert "edge features" in report.withheld["upper constant and distortion"]
    assert (report.ceilings[1].best, report.duplicates[0].count) == (1, 0)
    assert "Withheld: upper constant" in report.html()


def test_encodings_withhold_the_ceiling_and_are_noticed_if_not_declared():
    graphs = [
        ring(6, pe=torch.zeros(6, 1), y=0),
        ring(3, 3, pe=torch.ones(6, 1), y=1),
        ring(4, pe=torch.ones(4, 1), y=1),
    ]

    def embed(batch):
        return global_add_pool(batch.x + batch.pe, batch.batch)

    assert "encodings" in audit(embed, graphs, depth=2, encodings=True).withheld["ceiling"]
    assert "separates 1 pairs whose TMD is 0" in audit(embed, graphs, depth=2).withheld["upper constant and distortion"]


@pytest.mark.parametrize("edge_dim", [None, 1])
@pytest.mark.parametrize("build", [partial(SortMPNN, max_degree=2, max_nodes=4), partial(FGNN, norm=None)])
def test_a_module_gets_the_edge_features_that_it_was_built_for_and_y_may_be_a_name(build, edge_dim):
    torch.manual_seed(0)
    graphs = [ring(n, edge_attr=torch.full((2 * n, 1), float(n)), y=name) for n, name in ((3, "odd"), (4, "even"))]
    report = audit(build(1, 8, 1, edge_dim=edge_dim), graphs, depth=0)
    assert ("edge features" in report.withheld.get("exponents", "")) == bool(edge_dim)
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
