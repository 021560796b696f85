"""A whole model: encoders, backbone and head."""

import torch
from torch import Tensor, nn

from holder.kernels.graph import PreparedGraph
from holder.nn import fast
from holder.nn.init import reset_children
from holder.support.errors import HolderError


class GraphPredictor(nn.Module):
    """head(backbone([encoder(x), positional_encoder(encoding)], edge_index, batch, edge_encoder(edge_attr))).

    The backbone is any module with forward(x, edge_index, batch, *, edge_attr, batch_size). A part that is None leaves
    its input as it is, and with no `positional_encoder` the encoding is not read. The edge features reach the backbone
    if its `reads_edge_attr` says so or, where it has no such attribute, if there is an `edge_encoder`.
    `node_input` and `edge_input`, such as a scaling, act on the features before the encoders. Other keywords, such as
    `pos`, go to the backbone.

    With `share_trees`, nodes whose neighbourhoods look alike are computed once, which changes results only by rounding.
    "auto" does so where it is exact and faster, and True refuses a model for which it would not be exact.
    """

    def __init__(
        self,
        backbone: nn.Module,
        head: nn.Module,
        *,
        encoder: nn.Module | None = None,
        positional_encoder: nn.Module | None = None,
        edge_encoder: nn.Module | None = None,
        node_input: nn.Module | None = None,
        edge_input: nn.Module | None = None,
        share_trees: bool | str = "auto",
    ) -> None:
        super().__init__()
        self.reads_edge_attr = getattr(backbone, "reads_edge_attr", edge_encoder is not None)
        self.node_input, self.edge_input = node_input, edge_input if self.reads_edge_attr else None
        self.encoder = encoder
        self.positional_encoder = positional_encoder
        self.edge_encoder = edge_encoder if self.reads_edge_attr else None
        self.backbone = backbone
        self.head = head
        self.share_trees = share_trees
        if not isinstance(share_trees, bool) and share_trees != "auto":
            raise HolderError(f"share_trees must be 'auto', True or False; got {share_trees!r}.")
        if share_trees is True and (reason := fast.why_not_shared(self, training=True)):
            raise HolderError(f"share_trees=true cannot be exact here: {reason}. Use share_trees=auto.")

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
        **extras: Tensor,
    ) -> Tensor:
        """The predictions, [graphs, targets]: logits or values."""
        return self.head(
            self.embed(x, edge_index, batch, edge_attr=edge_attr, encoding=encoding, batch_size=batch_size, **extras)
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
        **extras: Tensor,
    ) -> Tensor:
        """The vector of each graph that the head reads, [graphs, backbone.out_channels]."""
        if self.node_input is not None:
            x = self.node_input(x)
        if self.edge_input is not None and edge_attr is not None:
            edge_attr = self.edge_input(edge_attr)
        raw = x, None if self.positional_encoder is None else encoding, edge_attr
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
        if (out := fast.run_trees(self, raw, x, edge_index, batch, edge_attr, batch_size)) is not None:
            return out
        return self.backbone(x, edge_index, batch, edge_attr=edge_attr, batch_size=batch_size, **extras)
