"""One network applied to both graphs of a pair, which scores every node of one against every node of the other."""

from torch import Tensor, nn

from holder.kernels.graph import PreparedGraph
from holder.nn.blocks.readout import group_nodes
from holder.support.errors import HolderError


class Siamese(nn.Module):
    """S = E₁E₂ᵀ, where E₁ and E₂ are the node embeddings of a backbone that has no readout."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | PreparedGraph,
        batch: Tensor | PreparedGraph,
        *,
        edge_attr: Tensor | None = None,
        encoding: Tensor | None = None,
        batch_size: int | None = None,
    ) -> Tensor:
        """Scores [B, n, n] for 2·B graphs of n nodes, in order: the first of each pair, then the second of each."""
        if encoding is not None:
            raise HolderError("Alignment models take no positional encoding. Turn it off.")
        graphs = group_nodes(x, batch, batch_size).num_groups
        if graphs == 0 or graphs % 2 or len(x) % graphs:
            raise HolderError(
                f"A siamese model takes pairs of graphs of one size, not {len(x)} nodes in {graphs} graphs."
            )
        nodes = self.backbone(x, edge_index, batch, edge_attr=edge_attr, batch_size=graphs)
        if len(nodes) != len(x):
            raise HolderError("A siamese model needs node embeddings. Build its backbone with readout=None.")
        first, second = nodes.reshape(2, graphs // 2, len(x) // graphs, -1)
        return first @ second.mT
