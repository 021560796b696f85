"""No prepared graph, however it was made or changed, takes a kernel outside its arrays."""

from dataclasses import replace

import pytest
import torch

from holder.kernels import ops
from holder.kernels.graph import PreparedGraph
from holder.nn import AdaptiveReLUAggregation, FSWAggregation, SortAggregation
from holder.support.errors import HolderError

EDGES = torch.tensor([[2, 0, 1, 0], [1, 2, 1, 1]])
FIELDS = ["ptr", "index", "source", "source_ptr", "source_elements"]


@pytest.fixture(params=["sort", "adapt", "fsw"])
def aggregation(request):
    torch.manual_seed(0)
    kinds = {"sort": SortAggregation(2, 3, 4), "adapt": AdaptiveReLUAggregation(2, 3), "fsw": FSWAggregation(2, 3)}
    return kinds[request.param]


def test_a_graph_shares_no_memory_with_what_it_was_made_from(aggregation):
    ptr, index, edges, x = torch.tensor([0, 1, 3]), torch.tensor([0, 1, 1]), EDGES.clone(), torch.randn(3, 2)
    graphs = PreparedGraph.from_ptr(ptr), PreparedGraph.from_index(index, 2), PreparedGraph.from_edge_index(edges, 3)
    before = [aggregation(x, graph) for graph in graphs]
    for tensor in (ptr, index, edges):
        tensor += 10**9
    torch.testing.assert_close([aggregation(x, graph) for graph in graphs], before)


def test_a_ptr_whose_differences_overflow_is_refused():
    with pytest.raises(HolderError, match="ptr must rise"):
        PreparedGraph.from_ptr(torch.tensor([0, 2**63 - 1, -2, 3]))


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("value", [-1, 5, 10**12])
def test_a_graph_that_points_outside_is_refused_in_both_passes(field, value):
    values, table, row = torch.ones(3, 2, requires_grad=True), torch.ones(5, 2), torch.ones(2)
    for run in (
        lambda graph: ops.sorted_sum(graph, values, None, table, row),
        lambda graph: ops.adaptive_relu(graph, values, None, table, row, row),
    ):
        graph = PreparedGraph.from_edge_index(EDGES, 3)
        out = run(graph)
        getattr(graph, field).numpy()[1] = value  # which autograd does not notice
        with pytest.raises(HolderError, match="do not fit each other"):
            out.sum().backward()
        with pytest.raises(HolderError, match="do not fit each other"):
            run(graph)


@pytest.mark.parametrize("field", FIELDS)
def test_tensors_of_the_wrong_length_are_refused(field):
    graph = PreparedGraph.from_edge_index(EDGES, 3)
    with pytest.raises(HolderError, match="do not fit each other"):
        AdaptiveReLUAggregation(2, 3)(torch.ones(3, 2), replace(graph, **{field: getattr(graph, field)[:2]}))


def test_an_element_in_the_wrong_group_is_refused(aggregation):
    graph = PreparedGraph(torch.tensor([0, 1, 3]), torch.tensor([0, 0, 1]), 3, 2)
    with pytest.raises(HolderError, match="do not fit each other"):
        aggregation(torch.ones(3, 2), graph)


def test_parameters_of_the_wrong_shape_are_refused():
    graph, values, row = PreparedGraph.from_edge_index(EDGES, 3), torch.ones(3, 2), torch.ones(2)
    table = torch.ones(5, 2)
    with pytest.raises(HolderError, match="must have 5 rows"):
        ops.adaptive_relu(graph, values, None, table[:2], row, row)
    with pytest.raises(HolderError, match="a matrix and then vectors"):
        ops.sorted_sum(graph, values, None, table, table[:0])
    with pytest.raises(HolderError, match="an offset for each of 3 groups"):
        ops.sorted_sum(graph, values, None, table, row, torch.tensor([0]))
    for offset in (-1, 3, 2**63 - 1):
        with pytest.raises(HolderError, match="than its weights allow"):
            ops.sorted_sum(graph, values, None, table, row, torch.tensor([0, offset, 0]))
