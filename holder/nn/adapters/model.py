"""Any whole model, called as a `GraphPredictor` is."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch
from torch_geometric.nn import Linear
from torch_geometric.utils import cumsum

from holder.kernels.graph import PreparedGraph
from holder.nn.adapters.calling import (
    SAMPLE_GRAPHS,
    SAMPLE_NODES,
    describe_output,
    forward_parameters,
    named_extras,
    named_inputs,
    sample_inputs,
    takes_batch,
    trial_run,
)
from holder.nn.blocks.one_hot import OneHotEncoder
from holder.nn.checks import widened
from holder.support.errors import HolderError


def float_width(width: int, cardinalities: Sequence[int]) -> int:
    """The width of features once their categories are one-hot."""
    return sum(cardinalities) or width


class UserModel(nn.Module):
    """`module` gets float features: categories one-hot, followed by the positional encoding. No parameter is added.

    Its `forward` names some of x, edge_index, edge_attr, batch and `extras`, or takes one PyG `Batch` with all.
    `extras` are the data's other attributes, on the graphs of `sample_inputs`. A graph's embedding is the input of
    the last linear layer that gets one row a graph, or the output if there is no such layer.
    With `on_nodes`, outputs and embeddings have one row a node.
    """

    def __init__(
        self,
        module: nn.Module,
        name: str,
        *,
        in_channels: int,
        out_channels: int,
        edge_dim: int | None = None,
        node_categories: Sequence[int] = (),
        edge_categories: Sequence[int] = (),
        reads_encoding: bool = False,
        extras: dict[str, Tensor],
        on_nodes: bool = False,
        node_input: nn.Module | None = None,
        edge_input: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.module, self.name, self.out_channels, self.reads_encoding = module, name, out_channels, reads_encoding
        self.on_nodes, count = on_nodes, SAMPLE_NODES if on_nodes else SAMPLE_GRAPHS
        self.node_input, self.edge_input = node_input or nn.Identity(), edge_input or nn.Identity()
        self.encoder = OneHotEncoder(node_categories) if node_categories else nn.Identity()
        self.edge_encoder = OneHotEncoder(edge_categories) if edge_categories else nn.Identity()
        self.takes_batch, self.extras = takes_batch(forward_parameters(module)), list(extras)
        self.inputs = [] if self.takes_batch else named_inputs(module, name, extras)
        self.reads_edge_attr = edge_dim is not None and (self.takes_batch or "edge_attr" in self.inputs)

        linears = {path: part for path, part in module.named_modules() if isinstance(part, nn.Linear | Linear)}
        with trial_run(self):
            with torch.enable_grad():  # first, so that what the module keeps of its last call can be copied
                last = self._call(sample_inputs(in_channels, edge_dim) | extras).grad_fn
            _, seen = self._watch(linears, sample_inputs(in_channels, edge_dim) | extras)
        self.last_operation = last and last.name().partition("Backward")[0]
        per_graph = [(path, rows) for path, rows in seen if rows.dim() == 2 and len(rows) == count]
        self.last_linear = per_graph[-1][0] if per_graph else None
        self.head_path = self.last_linear or (seen[-1][0] if seen else None)  # some models pool after their head
        self.embedding_channels = per_graph[-1][1].size(1) if per_graph else out_channels

    def forward(
        self, x: Tensor, edge_index: Tensor | PreparedGraph, batch: Tensor | PreparedGraph | None = None, **more: Any
    ) -> Tensor:
        """The predictions, [graphs, out_channels]. `more` are `edge_attr`, `encoding`, `batch_size` and the extras."""
        return self._call(self._inputs(x, edge_index, batch, **more))

    def embed(self, *arguments: Any, **more: Any) -> Tensor:
        return self.predict_and_embed(*arguments, **more)[1]

    def predict_and_embed(self, *arguments: Any, **more: Any) -> tuple[Tensor, Tensor]:
        watched = {} if self.last_linear is None else {self.last_linear: self.module.get_submodule(self.last_linear)}
        outputs, seen = self._watch(watched, self._inputs(*arguments, **more))
        return outputs, seen[-1][1] if seen else outputs

    def _inputs(
        self,
        x: Tensor,
        edge_index: Tensor | PreparedGraph,
        batch: Tensor | PreparedGraph | None = None,
        *,
        edge_attr: Tensor | None = None,
        encoding: Tensor | None = None,
        batch_size: int | None = None,
        **extras: Tensor,
    ) -> dict[str, Any]:
        dtype = next(self.parameters(), torch.empty(0)).dtype
        x = self.encoder(self.node_input(x)).to(dtype)
        if self.reads_encoding:
            if encoding is None:
                raise HolderError("This model was built with a positional encoding: pass it as `encoding`.")
            x = torch.cat([x, encoding.flatten(1).nan_to_num().to(dtype)], dim=1)
        if isinstance(batch, PreparedGraph):
            batch_size = batch.num_groups
            batch = batch.index if batch.source is None else batch.index.scatter(0, batch.source, batch.index)
        elif batch is None:
            batch, batch_size = x.new_zeros(len(x), dtype=torch.long), 1
        return {
            "x": x,
            "edge_index": edge_index.edge_index if isinstance(edge_index, PreparedGraph) else widened(edge_index),
            "edge_attr": self.edge_encoder(self.edge_input(edge_attr)).to(dtype) if self.reads_edge_attr else None,
            "batch": widened(batch),
            "batch_size": int(batch.max()) + 1 if batch_size is None else batch_size,
            **named_extras(extras, self.extras),
        }

    def _call(self, inputs: dict[str, Any]) -> Tensor:
        graphs, nodes = inputs["batch_size"], len(inputs["x"])
        if self.takes_batch:
            tensors = {key: value for key, value in inputs.items() if key != "batch_size"}
            outputs = self.module(Batch(**tensors, ptr=cumsum(inputs["batch"].bincount(minlength=graphs))))
        else:
            outputs = self.module(**{argument: inputs[argument] for argument in self.inputs})
        level, rows = ("nodes", nodes) if self.on_nodes else ("graphs", graphs)
        if not isinstance(outputs, Tensor) or outputs.shape != (rows, self.out_channels):
            way_out = "Name out_channels in its constructor, and return one tensor with that many columns."
            if self.on_nodes:
                way_out += " The labels are on the nodes, so do not pool them."
            elif isinstance(outputs, Tensor) and outputs.dim() and len(outputs) != graphs:
                way_out = "Pool each graph's nodes, as global_add_pool(x, batch) does"
                hint = "in it or in a class around it" if len(outputs) == nodes else "with size=batch_size"
                way_out += f", {hint}."
            raise HolderError(
                f"{self.name} returned {describe_output(outputs)} for {graphs} graphs of {nodes} nodes in all, and "
                f"must return [{level}, out_channels], which is [{rows}, {self.out_channels}]. {way_out}"
            )
        return outputs

    def _watch(self, parts: dict[str, Any], inputs: dict[str, Any]) -> tuple[Tensor, list[tuple[str, Tensor]]]:
        """The outputs, and the input of each of `parts` in the order of their calls."""
        seen: list[tuple[str, Tensor]] = []
        hooks = [
            part.register_forward_pre_hook(lambda _, given, path=path: seen.extend((path, rows) for rows in given[:1]))
            for path, part in parts.items()
        ]
        try:
            return self._call(inputs), seen
        finally:
            for hook in hooks:
                hook.remove()
