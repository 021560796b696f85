import torch
from hypothesis import given
from hypothesis import strategies as st

from holder.kernels.graph import PreparedGraph
from holder.kernels.trees import forest


@given(seed=st.integers(0, 999), nodes=st.integers(1, 30), edges=st.integers(0, 120))
def test_the_trees_are_the_colours_of_refinement(seed, nodes, edges):
    torch.manual_seed(seed)
    edge_index = torch.stack([torch.randint(nodes, (edges,)), torch.randint(nodes, (edges,)) ** 2 // nodes])
    graph = PreparedGraph.from_edge_index(edge_index, nodes)
    labels, kinds = torch.randint(2, (nodes,)), torch.randint(2, (edges,))
    found = forest.grow_forest(graph, PreparedGraph.from_ptr(torch.tensor([0, nodes])), labels, kinds, 3)
    colours, messages = labels.tolist(), torch.stack([graph.source, graph.index, kinds], dim=1).tolist()
    for level in found.levels:
        seen = [(colours[i], *sorted((colours[s], k) for s, t, k in messages if t == i)) for i in range(nodes)]
        colours = [list(dict.fromkeys(seen)).index(tree) for tree in seen]
        assert level.copies.tolist() == torch.tensor(colours).bincount().tolist()
    assert found.nodes.source.tolist() == colours
