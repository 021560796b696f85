"""Apply a trained siamese model to two graphs of any sizes."""

import numpy as np
import torch

from holder.alignment.limits import check_size
from holder.alignment.networks import both_directions
from holder.data.user.readers.network import Network
from holder.nn.models.siamese import Siamese


@torch.no_grad()
def score_networks(model: Siamese, source: Network, target: Network) -> np.ndarray:
    """Scores [source nodes, target nodes]. As in training, every node has the feature 1."""
    check_size(source, target)
    like = next(model.eval().parameters())
    first, second = (
        model.backbone(like.new_ones(len(graph.names), 1), torch.from_numpy(both_directions(graph)).to(like.device))
        for graph in (source, target)
    )
    return (first @ second.T).double().cpu().numpy()
