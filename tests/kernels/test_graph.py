import pytest
import torch
from torch_geometric import EdgeIndex

from holder.kernels.graph import PreparedGraph
from holder.kernels.tables import size_blocks
from holder.support.errors import HolderError

EDGES = torch.tensor([[2, 0, 1, 0], [1, 2, 1, 1]])


@pytest.mark.parametrize("edges", [EDGES, EDGES.int(), EDGES.T.contiguous().T, EdgeIndex(EDGES)])
def test_edges_are_grouped_by_target_in_the_callers_order(edges):
    graph = PreparedGraph.from_edge_index(edges, 4)
    assert (graph.ptr.tolist(), graph.source.tolist(), graph.max_size) == ([0, 0, 3, 4, 4], [2, 1, 0, 0], 3)
    assert (graph.source_ptr.tolist(), graph.source_elements.tolist()) == ([0, 2, 3, 4, 4], [2, 3, 1, 0])
    assert torch.equal(graph.edge_index, EDGES)


def test_a_repeated_graph_is_the_graph_of_the_copies():
    repeated = PreparedGraph.from_edge_index(EDGES, 3, 4).repeat(2)
    expected = PreparedGraph.from_edge_index(torch.cat([EDGES, EDGES + torch.tensor([[3], [4]])], dim=1), 6, 8)
    torch.testing.assert_close(vars(repeated), vars(expected))


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (torch.tensor([[0], [3]]), r"edge_index\[1\] holds 3, but there are 3 nodes"),
        (torch.tensor([[-1], [0]]), r"edge_index\[0\] holds -1"),
        (EDGES.T, r"shape \[2, edges\].*got \[4, 2\]"),
        (EDGES.float(), "integers"),
        ([[0], [1]], "got list"),
    ],
)
def test_bad_edges_are_refused(edges, message):
    with pytest.raises(HolderError, match=message):
        PreparedGraph.from_edge_index(edges, 3)


@pytest.mark.parametrize("ptr", [[], [1, 3], [0, 2], [0, 4, 3]])
def test_a_ptr_that_does_not_cover_the_rows_is_refused(ptr):
    with pytest.raises(HolderError, match="ptr must rise from 0 to the number of rows, 3"):
        PreparedGraph.from_ptr(torch.tensor(ptr, dtype=torch.long), 3)


@pytest.mark.parametrize("sizes", [[0], [2, 1, 2, 0, 2], [0, 7, 1], [30, 0, 12, 30]])
def test_each_group_finds_a_block_of_its_size(sizes):
    blocks = size_blocks(PreparedGraph.from_ptr(torch.tensor([0, *sizes]).cumsum(0)))
    assert len(blocks.rank) <= sum(sizes)
    for size, offset in zip(sizes, blocks.offsets.tolist(), strict=True):
        assert blocks.rank[offset : offset + size].tolist() == list(range(size))
        assert blocks.sizes[blocks.block[offset : offset + size]].tolist() == [size] * size
