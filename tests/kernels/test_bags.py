import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from holder.kernels.bags import POLICIES, make_bags
from holder.kernels.graph import PreparedGraph
from holder.support.errors import HolderError


@st.composite
def graphs(draw):
    """(nodes, edges), with one-way, repeated and looping edges."""
    size = draw(st.integers(0, 6))
    ends = st.integers(0, max(size - 1, 0))
    edges = draw(st.lists(st.tuples(ends, ends), max_size=2 * size))
    return size, edges + [(v, u) for u, v in edges if draw(st.booleans())]


def prepare(batch):
    ptr = torch.tensor([0] + [size for size, _ in batch]).cumsum(0)
    edges = [(u + int(ptr[g]), v + int(ptr[g])) for g, (_, own) in enumerate(batch) for u, v in own]
    edge_index = torch.tensor(edges, dtype=torch.long).view(-1, 2).T
    return edges, PreparedGraph.from_edge_index(edge_index, int(ptr[-1])), PreparedGraph.from_ptr(ptr)


def plain_bag(nodes, edges, policy, hops):
    """The numbers of each subgraph's edges, by the definitions."""
    own = {number: edge for number, edge in enumerate(edges) if edge[0] in nodes}
    if policy == "edge_deleted":
        pairs = sorted({tuple(sorted(edge)) for edge in own.values()})
        return [[e for e in own if tuple(sorted(own[e])) != pair] for pair in pairs] or [[]]
    if policy == "node_deleted":
        return [[e for e in own if node not in own[e]] for node in nodes]
    backwards = nx.DiGraph([(v, u) for u, v in own.values()])
    backwards.add_nodes_from(nodes)
    balls = [set(nx.ego_graph(backwards, node, hops)) for node in nodes]
    return [[e for e in own if set(own[e]) <= ball] for ball in balls]


def assert_sorted_both_ways(graph):
    again = PreparedGraph.from_edge_index(graph.edge_index, graph.num_sources, graph.num_groups)
    for name in ("ptr", "index", "source", "source_ptr", "source_elements"):
        assert getattr(graph, name) is None or torch.equal(getattr(graph, name), getattr(again, name)), name
    assert graph.max_size >= again.max_size


@pytest.mark.parametrize("share", [False, True])
@pytest.mark.parametrize("policy", POLICIES)
@given(batch=st.lists(graphs(), max_size=4), hops=st.integers(0, 3))
def test_bags_follow_the_definitions(policy, share, batch, hops):
    edges, prepared, nodes = prepare(batch)
    bags = make_bags(prepared, nodes, policy, hops=hops, share_isolated=share)
    assert_sorted_both_ways(bags.edges)
    assert_sorted_both_ways(bags.nodes)
    rows = bags.nodes.edge_index[0]
    if bags.copies is not None:
        assert torch.equal(bags.copies, rows.bincount(minlength=len(bags.node_origin)))

    subgraph = 0
    for g in range(len(batch)):
        members = range(nodes.ptr[g], nodes.ptr[g + 1])
        expected = plain_bag(members, edges, policy, hops)
        assert bags.sizes[g] == len(expected)
        for k, numbers in enumerate(expected):
            own = rows[bags.nodes.index == subgraph]
            assert bags.graph[subgraph] == g
            assert bags.node_origin[own].tolist() == list(members)
            assert bags.is_root[own].tolist() == [j == k for j in range(len(members))]
            inside = torch.isin(bags.edges.edge_index, own).all(dim=0)
            assert sorted(bags.edge_origin[inside].tolist()) == numbers
            subgraph += 1
    assert subgraph == bags.nodes.num_groups
    ends = bags.node_origin[bags.edges.edge_index].T.tolist()
    assert ends == [list(edges[number]) for number in bags.edge_origin]


def test_sharing_leaves_one_row_for_a_node_outside_the_balls():
    path = [(i, i + 1) for i in range(29)]
    _, edges, nodes = prepare([(30, path + [(v, u) for u, v in path])])
    assert len(make_bags(edges, nodes, "ego", hops=1).node_origin) == 900
    assert len(make_bags(edges, nodes, "ego", hops=1, share_isolated=True).node_origin) == 88 + 30


def test_bags_that_cannot_fit_are_refused_before_they_are_built():
    _, edges, nodes = prepare([(1_000_000, [])])
    with pytest.raises(HolderError, match=r"1,000,000 subgraphs.*GB.*smaller batch"):
        make_bags(edges, nodes, "node_deleted")
    _, edges, nodes = prepare([(10, [])])
    with pytest.raises(HolderError, match="smaller batch"):
        make_bags(edges, nodes, "ego", row_bytes=10**14)
