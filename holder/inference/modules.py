"""A trained network as a torch module of the user's own PyG graphs."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import cumsum

from holder.data.encodings import encoded
from holder.data.geometry import Neighbourhoods
from holder.data.schema import Extra
from holder.data.store import GraphStore
from holder.data.user.coding import Coding
from holder.data.user.readers.source import Attribute
from holder.inference.trained import Member
from holder.support.errors import HolderError


class TrainedModule(nn.Module):
    """A copy of one fit's `network`, which gets features that are numbered, scaled and encoded as in training.

    Outputs are [graphs, outputs]: logits, or values in the targets' units even if training standardised them.
    """

    shift: Tensor
    scale: Tensor

    def __init__(self, member: Member) -> None:
        super().__init__()
        assert member.data_spec.inputs is not None
        self.network = copy.deepcopy(member.model)
        self.spec, self.encoding = member.data_spec.inputs, member.config.encoding
        self.register_buffer("shift", torch.tensor(member.data_spec.shift or [0.0]))
        self.register_buffer("scale", torch.tensor(member.data_spec.scale or [1.0]))
        self.eval()

    def forward(
        self,
        x: Data | Tensor | None,
        edge_index: Tensor | None = None,
        batch: Tensor | None = None,
        **attributes: Tensor,
    ) -> Tensor:
        """Takes a `Batch` or one graph; or its tensors, as PyG's `Explainer` passes them."""
        graph = x if isinstance(x, Data) else Data(x, edge_index, batch=batch, **attributes)
        selection, device = self.spec.reading(), self.scale.device
        edges = torch.empty(2, 0, dtype=torch.int64, device=device) if graph.edge_index is None else graph.edge_index
        groups = edges.new_zeros(graph.num_nodes, dtype=torch.int64) if graph.batch is None else graph.batch
        nodes = self._features(graph, selection.nodes, self.spec.nodes, len(groups))
        nodes = self.scale.new_ones(len(groups), 1) if nodes is None else nodes
        more: dict[str, Tensor | None] = {
            one.name: self._extra(graph, one) for one in selection.extras if one.name in graph
        }
        if selection.neighbourhoods:
            edges, lengths = _near(graph, groups, selection.neighbourhoods)
            more["edge_attr"] = lengths.to(self.scale)
        elif self.network.reads_edge_attr:
            more["edge_attr"] = self._features(graph, selection.edges, self.spec.edges, edges.size(1))
        if self.encoding.kind is not None:
            store = GraphStore.from_edges(nodes.detach().cpu(), edges.cpu(), cumsum(groups.cpu().bincount()))
            more["encoding"] = encoded(store, self.encoding.kind, self.encoding.size).columns["encoding"].to(self.scale)
        return self.network(nodes, edges, groups, **more) * self.scale + self.shift

    def _extra(self, graph: Data, extra: Extra) -> Tensor:
        dtype = self.scale.dtype if extra.dtype == "float32" else getattr(torch, extra.dtype)
        return torch.as_tensor(graph[extra.name], dtype=dtype, device=self.scale.device).reshape(-1, *extra.shape)

    def _features(self, graph: Data, attributes: Sequence[Attribute], coding: Coding, rows: int) -> Tensor | None:
        """What `coding.encode` gives, with the gradients of the real features."""
        if coding.features is None:
            return None
        labels = _side_by_side(graph, [one for one in attributes if one.labels], rows, len(coding.vocabularies))
        values = _side_by_side(graph, [one for one in attributes if not one.labels], rows, coding.width)
        if not coding.vocabularies:
            return values.to(self.scale)
        if labels.requires_grad or (labels % 1).any():
            raise HolderError(
                "The model reads these features as categories, which have no gradient and take no node mask. Explain "
                "its edges, or train it on floats."
            )
        coded = torch.as_tensor(coding.encode(labels.long().cpu().numpy(), None, rows), device=self.scale.device)
        if coding.embed:
            return coded
        return torch.cat([coded[:, : coded.size(1) - coding.width].to(self.scale), values.to(self.scale)], dim=1)


def _near(graph: Data, groups: Tensor, near: Neighbourhoods) -> tuple[Tensor, Tensor]:
    """The edges that each graph's positions give, and their features, which have no gradient."""
    if graph.pos is None:
        raise HolderError("The model builds its edges from pos, and was given none. Give what it was trained on.")
    found = []
    for nodes in groups.argsort(stable=True).split(groups.bincount().tolist()):
        edges, lengths = near.edges(graph.pos[nodes].detach().reshape(len(nodes), -1).cpu().numpy())
        found.append((nodes[edges], torch.from_numpy(lengths)))
    return torch.cat([edges for edges, _ in found], dim=1), torch.cat([lengths for _, lengths in found])


def _side_by_side(graph: Data, attributes: Sequence[Attribute], rows: int, width: int) -> Tensor:
    if not rows or not width:
        return torch.empty(rows, width)
    tables = [graph[one.name].reshape(rows, -1) for one in attributes if one.name in graph]
    if (found := sum(table.size(1) for table in tables)) != width:
        names = " and ".join(one.name for one in attributes) or "features"
        raise HolderError(
            f"The model reads {names} of width {width}, and was given {found}. Give what it was trained on."
        )
    return torch.cat(tables, dim=1)
