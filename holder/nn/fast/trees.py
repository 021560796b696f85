"""Each distinct tree once: nodes whose neighbourhoods look alike up to depth k share one row in layer k.

A row counts in a batch norm and in the readout as often as there are nodes that it stands for. The trees are numbered
for each batch, by the raw features: two encoded rows may be equal by chance, and still have different gradients.
"""

from typing import Any

import torch
from torch import Tensor, nn

from holder.kernels.bags import mean_over_bag
from holder.kernels.graph import PreparedGraph
from holder.kernels.sums import group_sums
from holder.kernels.twins import needs_twin
from holder.nn.fast.conditions import is_built_in, is_watched, why_rows_differ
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
    if model.share_trees is False or needs_twin() or not (forced or _may_pay(stack, raw, x)):
        return None
    if rows_are_weighted() or why_not_shared(model) or len(x) == 0 or not stack.reads_edges:
        return None
    from holder.kernels.trees.forest import grow_forest

    stack.check_input(x, edge_index, edge_attr)
    has_bags = hasattr(stack, "policy")
    x, edges, nodes, order = stack.wire_input(x, edge_index, batch, batch_size)
    if has_bags and not forced and len(x) * nodes.max_size < BAGS_FROM:
        return None
    labels = _labels(x, raw[:2], getattr(stack, "architecture", None) == "dss")[0]
    labels = labels if order is None else labels[order.cpu()]
    edge_labels, distinct_edges = torch.zeros(edges.index.numel(), dtype=torch.long), None
    if edge_attr is not None:
        if len(edge_attr) != len(edge_labels):
            return None  # the layers say what is wrong
        edge_labels, first = _labels(edge_attr, raw[2:], False)
        distinct_edges = edge_attr[first.to(x.device)]

    if not has_bags:
        edge_labels = edge_labels if edges.order is None else edge_labels[edges.order.cpu()]
        forest = grow_forest(edges, nodes, labels, edge_labels, stack.num_layers).to(x.device)
        if not forced and sum(len(level.first) for level in forest.levels) > MOST_DISTINCT * len(x) * stack.num_layers:
            return None
        return _read_out(stack, forest, x[forest.first], distinct_edges)

    bags = stack.make_bags(x, edges, nodes, share_isolated=True)
    labels = labels.index_select(0, bags.node_origin.cpu())
    if stack.policy == "ego_plus":
        labels = 2 * labels + bags.is_root.cpu()
    edge_labels = edge_labels.index_select(0, bags.edge_origin.cpu())
    forest = grow_forest(bags.edges, bags.nodes, labels, edge_labels, stack.num_layers).to(x.device)
    rows = stack.marked(x.index_select(0, bags.node_origin[forest.first]), bags.is_root[forest.first])
    graph = (bags, stack.convert(edges, x), edge_attr) if stack.architecture == "dss" else None
    return stack.mean_of_subgraphs(_read_out(stack, forest, rows, distinct_edges, graph), bags.graph, bags.sizes)


def _may_pay(stack: Any, raw: tuple, x: Tensor) -> bool:
    """Whether enough trees are likely to repeat. A GPU would have to wait for the host to number them."""
    if not x.is_cpu or not getattr(stack, "num_layers", 0):
        return False
    categorical = not raw[0].is_floating_point() and raw[1] is None
    return hasattr(stack, "policy") or (categorical and len(x) * getattr(stack, "widths", [0])[-1] ** 2 >= GRAPHS_FROM)


def _labels(rows: Tensor, raw: tuple[Tensor | None, ...], apart: bool) -> tuple[Tensor, Tensor]:
    """A number for each row, and each number's first row. Rows that need gradients of their own stay apart."""
    from holder.kernels.trees.forest import number_rows

    given = [tensor for tensor in raw if tensor is not None]
    if apart or any(tensor.requires_grad for tensor in given):
        return torch.arange(len(rows)), torch.arange(len(rows))
    return number_rows(*given)


def _read_out(stack: Any, forest: Any, x: Tensor, distinct_edges: Tensor | None, graph: tuple | None = None) -> Tensor:
    """The stack's layers and readout, from a row for each tree of depth 0.

    Under DSS, `graph` is the bags, and the edges and edge features of the whole graphs. There each tree has one node.
    """
    blank = x.new_zeros(x.size(1)) if stack.carries_blank else None
    dtype = torch.promote_types(x.dtype, torch.float32)
    first, copies = forest.first, forest.copies.to(dtype)
    blanks, earlier = [blank], None  # `earlier` joins the earlier states that jumping knowledge keeps
    for depth, (layer, level) in enumerate(zip(stack.layers, forest.levels, strict=True)):
        own = group_sums(level.own, x)
        if stack.jump.mode is not None and depth >= stack.jump.first:
            earlier = own if earlier is None else stack.jump.join([group_sums(level.own, earlier), own])
        edges = stack.convert(level.edges, x)
        edge_attr = None if distinct_edges is None else distinct_edges.index_select(0, level.edge_labels)
        if graph is None:
            copies = level.copies.to(dtype)
            with weighted_rows(nodes=copies, bag_nodes=copies):
                x, blank = layer.on_pairs(x, own, edges, edge_attr, blank)
        else:
            bags, *whole = graph
            mean = mean_over_bag(x, bags.node_origin.index_select(0, first), copies, bags.node_sizes)
            first, copies = level.first, level.copies.to(dtype)
            with weighted_rows(bag_nodes=copies):
                inner = layer.own.on_pairs(x, own, edges, edge_attr, blank)
                outer = layer.shared.on_pairs(mean, mean, *whole, blank)
                x, blank = layer.join(own, blank, inner, outer, bags.node_origin.index_select(0, first))
        blanks.append(blank)
    x = stack.jump.projection(x if earlier is None else stack.jump.join([earlier, x]))
    return stack.readout(x, forest.nodes, stack.jump(blanks) if stack.carries_blank else None)
