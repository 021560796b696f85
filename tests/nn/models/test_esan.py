import copy
from functools import partial

import networkx as nx
import pytest
import torch
import torch.nn.functional as F
from torch_geometric import nn as pyg
from torch_geometric.data import Batch
from torch_geometric.utils import from_networkx, k_hop_subgraph

from holder.kernels.bags import POLICIES
from holder.nn import (
    ESAN,
    AdaptiveReLUAggregation,
    CategoricalEncoder,
    LayerStack,
    SortAggregation,
    SortMPNN,
    aggregation_factory,
    baseline_conv,
    multiset_conv,
)
from holder.support.errors import HolderError

sort = partial(aggregation_factory, SortAggregation, bias=True)
ADAPT = aggregation_factory(AdaptiveReLUAggregation, add_sum=True)
KINDS = {
    "sort": {"conv": multiset_conv(sort(4, project_blank=False)), "readout": sort(9, project_blank=False)},
    "iterative": {"conv": multiset_conv(sort(4, blank="iterative")), "readout": sort(9, blank="iterative")},
    "adapt": {"conv": multiset_conv(ADAPT), "readout": ADAPT},
    "gin": {"conv": baseline_conv("gin", train_eps=True, mlp_norm="batch"), "readout": "mean"},
    "pyg": {"conv": multiset_conv(lambda *_: pyg.SoftmaxAggregation(learn=True)), "readout": "max"},
}
PAPER = {"edge_encoder": partial(CategoricalEncoder, [4]), "norm": "batch", "activation": "relu"}
architectures = pytest.mark.parametrize("architecture", ["ds", "dss"])
policies = pytest.mark.parametrize("policy", POLICIES)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def graph(network, features=torch.randn):
    data = from_networkx(network)
    data.x, data.edge_attr = features(len(network), 3).double(), torch.randint(4, (data.num_edges, 1))
    return data


def graphs():
    return [graph(g) for g in (nx.path_graph(8), nx.empty_graph(1), nx.lollipop_graph(3, 3), nx.empty_graph(3))]


def run(model, graphs):
    batch = Batch.from_data_list(graphs)
    return model(batch.x, batch.edge_index, batch.batch, edge_attr=batch.edge_attr if model.reads_edge_attr else None)


@architectures
@policies
@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_gives_what_its_graphs_give_one_by_one(kind, policy, architecture):
    model = ESAN(3, 4, 2, policy=policy, architecture=architecture, hops=2, **KINDS[kind], **PAPER).double().eval()
    some = graphs()
    torch.testing.assert_close(run(model, some), torch.cat([run(model, [one]) for one in some]))


def subgraph_masks(data, policy, hops):
    """For each subgraph, which edges it keeps."""
    edges, nodes = data.edge_index, range(data.num_nodes)
    if policy == "edge_deleted":
        return [~torch.isin(edges, pair).all(dim=0) for pair in edges.T if pair[0] < pair[1]]
    if policy == "node_deleted":
        return [(edges != node).all(dim=0) for node in nodes]
    return [k_hop_subgraph(node, hops, edges, num_nodes=data.num_nodes)[3] for node in nodes]


@policies
def test_ds_is_the_stack_on_each_subgraph(policy):
    options = {**KINDS["sort"], **PAPER, "jumping_knowledge": "sum", "jumping_input": True}
    model = ESAN(3, 3, 2, policy=policy, hops=2, **options).double().eval()
    stack = LayerStack(5 if policy == "ego_plus" else 3, 3, 2, **options).double().eval()
    assert not stack.load_state_dict(model.state_dict(), strict=False).missing_keys
    data, vectors = graph(nx.lollipop_graph(3, 4)), []
    for k, keep in enumerate(subgraph_masks(data, policy, 2)):
        x = data.x
        if policy == "ego_plus":
            x = torch.cat([F.one_hot((torch.arange(7) != k).long()), x], dim=1)
        vectors.append(model.before_mean(stack(x, data.edge_index[:, keep], edge_attr=data.edge_attr[keep])))
    torch.testing.assert_close(run(model, [data]), model.after_mean(torch.stack(vectors).mean(dim=0)))


@pytest.mark.parametrize("policy", ["edge_deleted", "node_deleted", "ego"])
def test_dss_follows_its_formula(policy):
    options = {"conv": multiset_conv(sort(4)), "norm": "batch", "activation": "relu"}
    model = ESAN(3, 4, 2, architecture="dss", policy=policy, hops=1, **options).double()
    data = graph(nx.lollipop_graph(3, 4))
    bag = [data.edge_index[:, keep] for keep in subgraph_masks(data, policy, 1)]
    norm, x = partial(F.batch_norm, running_mean=None, running_var=None, training=True), data.x.expand(len(bag), -1, -1)
    for layer in model.layers:
        own = norm(torch.cat([layer.own.conv(rows, edges) for rows, edges in zip(x, bag, strict=True)]))
        x = (own.view(len(bag), 7, 4) + norm(layer.shared.conv(x.mean(dim=0), data.edge_index))).relu()
    torch.testing.assert_close(run(model, [data])[0], x.sum(dim=1).mean(dim=0))


@architectures
@pytest.mark.parametrize("kind", KINDS)
def test_sharing_isolated_nodes_changes_no_value_gradient_or_statistic(kind, architecture):
    options = {"policy": "ego_plus", "hops": 1, "residual": True, "feed_forward": True, **KINDS[kind], **PAPER}
    model = ESAN(3, 4, 2, architecture=architecture, **options).double()
    plain, some, results = copy.deepcopy(model), graphs(), []
    plain.layers[0].register_forward_hook(lambda *_: None)  # a hook must see every row
    for each in (model, plain):
        out = run(each, some)
        out.square().sum().backward()
        results.append([out, [p.grad for p in each.parameters()], each.state_dict(), run(each.eval(), some)])
    torch.testing.assert_close(*results)


def test_with_dropout_each_copy_of_a_node_has_its_own_mask():
    model = ESAN(3, 4, 2, conv=baseline_conv("gcn"), hops=1, dropout=0.5).double()
    rows = []
    model.readout.register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    for training in (True, False):
        run(model.train(training), [graph(nx.path_graph(8))])
    assert rows == [64, 22 + 8]


@architectures
def test_node_states_are_means_over_the_bag_in_the_callers_order(architecture):
    options = {"architecture": architecture, "policy": "node_deleted", "set_layers": 0}
    model, batch = ESAN(3, 4, 2, conv=baseline_conv("gin"), **options).double(), Batch.from_data_list(graphs())
    order = torch.randperm(batch.num_nodes)
    inputs = batch.x[order], order.argsort()[batch.edge_index], batch.batch[order]
    states = model.node_states(*inputs)
    torch.testing.assert_close(states[0], inputs[0])
    torch.testing.assert_close(pyg.global_add_pool(states[2], inputs[2]), model(*inputs))


@architectures
@policies
def test_untrained_esan_separates_a_hexagon_from_two_triangles_and_sortmpnn_does_not(policy, architecture):
    pair = [graph(g, torch.ones) for g in (nx.cycle_graph(6), nx.disjoint_union(*[nx.cycle_graph(3)] * 2))]
    options = {"conv": multiset_conv(sort(2)), "readout": sort(6), "policy": policy, "architecture": architecture}
    first, second = run(ESAN(3, 16, 2, **options).double(), pair)
    assert (first - second).norm() > 1e-5 * first.norm()
    first, second = run(SortMPNN(3, 16, 2, max_degree=2, max_nodes=6, bias=True).double(), pair)
    assert (first - second).norm() < 1e-12 * first.norm()


def test_bad_input_names_the_way_out():
    build = partial(ESAN, 3, 4, 1, conv=baseline_conv("gin"))
    with pytest.raises(HolderError, match="Did you mean 'ego_plus'"):
        build(policy="ego_plu")
    with pytest.raises(HolderError, match="needs a readout"):
        build(readout=None)
    with pytest.raises(HolderError, match="joins two graphs"):
        build()(torch.ones(2, 3), torch.tensor([[0], [1]]), torch.tensor([0, 1]))
    with pytest.raises(HolderError, match="smaller batch"):
        build()(torch.ones(500_000, 3), torch.tensor([[0], [1]]))
