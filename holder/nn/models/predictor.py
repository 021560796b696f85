"""A whole model: encoders, backbone and head."""

import torch
from torch import Tensor, nn

from holder.kernels.graph import PreparedGraph
from holder.nn.init import reset_children
from holder.support.errors import HolderError


class GraphPredictor(nn.Module):
    """head(backbone([encoder(x), positional_encoder(encoding)], edge_index, batch, edge_encoder(edge_attr))).

    The backbone is any module with forward(x, edge_index, batch, *, edge_attr, batch_size). A part that is None leaves
    its input as it is, and with no `positional_encoder` the encoding is not read. The edge features reach the backbone
    if its `reads_edge_attr` says so or, where it has no such attribute, if there is an `edge_encoder`.
    """

    def __init__(
        self,
        backbone: nn.Module,
        head: nn.Module,
        *,
        encoder: nn.Module | None = None,
        positional_encoder: nn.Module | None = None,
        edge_encoder: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.reads_edge_attr = getattr(backbone, "reads_edge_attr", edge_encoder is not None)
        self.encoder = encoder
        self.positional_encoder = positional_encoder
        self.edge_encoder = edge_encoder if self.reads_edge_attr else None
        self.backbone = backbone
        self.head = head

    def reset_parameters(self) -> None:
        reset_children(self)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | PreparedGraph,
        batch: Tensor | PreparedGraph | None = None,
        *,
        edge_attr: Tensor | None = None,
        encoding: Tensor | None = None,
        batch_size: int | None = None,
    ) -> Tensor:
        """The predictions, [graphs, targets]: logits or values."""
        return self.head(
            self.embed(x, edge_index, batch, edge_attr=edge_attr, encoding=encoding, batch_size=batch_size)
        )

    def embed(
        self,
        x: Tensor,
        edge_index: Tensor | PreparedGraph,
        batch: Tensor | PreparedGraph | None = None,
        *,
        edge_attr: Tensor | None = None,
        encoding: Tensor | None = None,
        batch_size: int | None = None,
    ) -> Tensor:
        """The vector of each graph that the head reads, [graphs, backbone.out_channels]."""
        if self.encoder is not None:
            x = self.encoder(x)
        if self.positional_encoder is not None:
            if encoding is None:
                raise HolderError("This model was built with a positional encoding: pass it as `encoding`.")
            x = torch.cat([x, self.positional_encoder(encoding)], dim=1)
        if not self.reads_edge_attr:
            edge_attr = None
        elif self.edge_encoder is not None and edge_attr is not None:
            edge_attr = self.edge_encoder(edge_attr)
        return self.backbone(x, edge_index, batch, edge_attr=edge_attr, batch_size=batch_size)
