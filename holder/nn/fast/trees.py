"""Each distinct tree once: nodes whose neighbourhoods look alike up to depth k share one row in layer k.

A row counts in a batch norm and in the readout as often as there are nodes that it stands for. Trees are told apart by
the raw features: two encoded rows may be equal by chance, and still have different gradients.
"""

from typing import Any

import torch
from torch import Tensor, nn

from holder.kernels.bags import mean_over_bag
from holder.kernels.dispatch import backend_name
from holder.kernels.fallback import use_reference
from holder.kernels.graph import PreparedGraph
from holder.kernels.sums import group_sums
from holder.nn.aggr import ProjectedAggregation
from holder.nn.fast.conditions import inside, is_built_in, is_watched, why_rows_differ
from holder.nn.norm import rows_are_weighted, weighted_rows

BAGS_FROM = 2**13  # nodes × largest graph; below it, numbering the trees costs more than it saves
GRAPHS_FROM = 2**26  # nodes × width², likewise
MOST_DISTINCT = 0.6  # of the rows of all layers; past it, plain graphs are faster without shared trees


def why_not_shared(model: Any, training: bool | None = None) -> str | None:
    """Why shared trees would not give this `GraphPredictor`'s result, or None if they would."""
    stack = model.backbone
    if not (is_built_in(stack) and hasattr(stack, "wire_input")) or stack.readout is None:
        return f"{type(stack).__name__} is not a stack of message-passing layers with a readout"
    if stack.virtual_node is not None:
        return "a virtual node makes each node's state depend on its whole graph"
    if is_watched(stack):
        return "a hook on the backbone must see every node"
    if any(map(is_watched, (stack.readout, *inside(stack.readout)))):
        return "a hook on the readout must see every node"
    if isinstance(pooling := stack.readout.aggregation, ProjectedAggregation) and not is_built_in(pooling):
        return f"{type(pooling).__name__} is not known to treat equal nodes alike"  # PyG's get a row for each node
    encoders = (model.encoder, model.positional_encoder, model.edge_encoder)
    if reason := why_rows_differ(nn.ModuleList([stack.layers, stack.jump, *encoders]), training):
        return reason
    for layer in stack.layers:
        conv = getattr(layer, "own", layer).conv
        if not (layer.prepared or conv.takes_pairs):
            return f"{type(conv).__name__} cannot keep its sources and its targets in separate rows"
    return None


def run_trees(
    model: Any,
    raw: tuple[Tensor, Tensor | None, Tensor | None],
    x: Tensor,
    edge_index: Tensor | PreparedGraph,
    batch: Tensor | PreparedGraph | None,
    edge_attr: Tensor | None,
    batch_size: int | None,
) -> Tensor | None:
    """What a `GraphPredictor`'s backbone returns. `raw` is x, the encoding and edge_attr before their encoders."""
    stack, forced = model.backbone, model.share_trees is True
    if model.share_trees is False or use_reference() or not (forced or _may_pay(stack, raw, x)):
        return None
    if rows_are_weighted() or why_not_shared(model) or len(x) == 0 or not stack.reads_edges:
        return None
    raw = raw[0], raw[1], None if edge_attr is None else raw[2]
    if torch.is_grad_enabled() and any(tensor is not None and tensor.requires_grad for tensor in raw):
        return None  # equal nodes need gradients of their own, and these depend on the order in which ties are broken
    stack.check_input(x, edge_index, edge_attr)
    x, edges, nodes, order = stack.wire_input(x, edge_index, batch, batch_size)
    if edge_attr is not None and len(edge_attr) != edges.index.numel():
        return None  # the layers say what is wrong
    has_bags = hasattr(stack, "policy")
    if has_bags and not forced and len(x) * nodes.max_size < BAGS_FROM:
        return None
    from holder.kernels.trees.forest import grow_forest, number_rows

    is_dss = has_bags and stack.architecture == "dss"
    if is_dss:  # a node's mean over the bag is its own, so no two nodes have the same label
        labels = node_of_label = torch.arange(len(x))
    else:
        labels, node_of_label = number_rows(*(t if order is None else t[order] for t in raw[:2] if t is not None))
    edge_labels, edge_of_label = number_rows(torch.zeros_like(edges.index) if raw[2] is None else raw[2])
    distinct_edges = None if edge_attr is None else edge_attr[edge_of_label]

    if not has_bags:
        edge_labels = edge_labels if edges.order is None else edge_labels[edges.order.cpu()]
        forest = grow_forest(edges, nodes, labels, edge_labels, stack.num_layers)
        distinct = sum(len(level.copies) for level in forest.levels)
        if not forced and distinct > MOST_DISTINCT * len(x) * stack.num_layers:
            return None
        return _read_out(stack, forest.to(x.device), x[node_of_label[forest.labels]], distinct_edges)

    bags = stack.make_bags(x, edges, nodes, share_isolated=True)
    labels = 2 * labels.index_select(0, bags.node_origin.cpu())  # plus 1 for a marked centre
    if stack.policy == "ego_plus":
        labels += bags.is_root.cpu()
    edge_labels = edge_labels.index_select(0, bags.edge_origin.cpu())
    forest = grow_forest(bags.edges, bags.nodes, labels, edge_labels, stack.num_layers).to(x.device)
    node = node_of_label.to(x.device)[forest.labels // 2]
    rows = stack.marked(x.index_select(0, node), forest.labels % 2 == 1)
    graph = (node, bags.sizes[nodes.index], stack.convert(edges, x), edge_attr) if is_dss else None
    return stack.mean_of_subgraphs(_read_out(stack, forest, rows, distinct_edges, graph), bags.graph, bags.sizes)


def _may_pay(stack: Any, raw: tuple, x: Tensor) -> bool:
    """Whether enough trees are likely to repeat. A GPU would have to wait for the host to number them."""
    if not x.is_cpu or not getattr(stack, "num_layers", 0):
        return False
    categorical = not raw[0].is_floating_point() and raw[1] is None
    large = categorical and len(x) * getattr(stack, "widths", [0])[-1] ** 2 >= GRAPHS_FROM
    return (large or hasattr(stack, "policy")) and backend_name(x.device) == "numba"


def _read_out(stack: Any, forest: Any, x: Tensor, distinct_edges: Tensor | None, graph: tuple | None = None) -> Tensor:
    """The stack's layers and readout, from a row for each tree of depth 0.

    Under DSS each tree belongs to one node. There `graph` is the node of each row of x, the size of each node's bag,
    and the edges and edge features of the whole graphs.
    """
    blank = x.new_zeros(x.size(1)) if stack.carries_blank else None
    dtype = torch.promote_types(x.dtype, torch.float32)
    copies = forest.copies.to(dtype)
    blanks, earlier = [blank], None  # `earlier` joins the earlier states that jumping knowledge keeps
    for depth, (layer, level) in enumerate(zip(stack.layers, forest.levels, strict=True)):
        own = group_sums(level.own, x)
        if stack.jump.mode is not None and depth >= stack.jump.first:
            earlier = own if earlier is None else group_sums(level.own, stack.jump.join([earlier, x]))
        edges = stack.convert(level.edges, x)
        edge_attr = None if distinct_edges is None else distinct_edges.index_select(0, level.edge_labels)
        if graph is None:
            copies = level.copies.to(dtype)
            with weighted_rows(nodes=copies, bag_nodes=copies):
                x, blank = layer.on_pairs(x, own, edges, edge_attr, blank)
        else:
            node, node_sizes, *whole = graph
            mean = mean_over_bag(x, node, copies, node_sizes)
            node, copies = level.own.gather(node), level.copies.to(dtype)
            graph = node, *graph[1:]
            with weighted_rows(bag_nodes=copies):
                inner = layer.own.on_pairs(x, own, edges, edge_attr, blank)
                outer = layer.shared.on_pairs(mean, mean, *whole, blank)
                x, blank = layer.join(own, blank, inner, outer, node)
        blanks.append(blank)
    x = stack.jump.projection(x if earlier is None else stack.jump.join([earlier, x]))
    return stack.readout(x, forest.nodes, stack.jump(blanks) if stack.carries_blank else None)
