"""The expectation over the bias of a ReLU readout, in closed form."""

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from holder.nn.aggr.relu_sum import ReLUSumAggregation
from holder.stability.embedding import Model, embed_batch
from holder.support.errors import HolderError

_DIRECTIONS = 64  # with the bias integrated out, further channels add cost and almost no precision


def integrated_gaps(model: Model, pairs: Batch, p: float) -> tuple[np.ndarray, Tensor]:
    """E_b |f(x) − f(x')|^p for the graphs 2i and 2i + 1 of the batch, and the model's own output."""
    last = getattr(model, "readout", model)
    found = (
        [part for part in last.modules() if isinstance(part, ReLUSumAggregation)] if isinstance(last, nn.Module) else []
    )
    seen: list[Tensor] = []
    if len(found) == 1:
        with found[0].register_forward_hook(lambda _, inputs, output: seen.extend([inputs[0], output])):
            out = embed_batch(model, pairs)
    if len(seen) != 2 or not torch.equal(seen[1].cpu(), out):
        raise HolderError("exact_readout needs a model that ends with a ReLUSumAggregation as its `readout`.")
    values = (seen[0] @ found[0].weight[:_DIRECTIONS].detach().T).cpu()
    signs = 1.0 - 2 * (pairs.batch % 2).to(values.dtype)
    sizes = pairs.ptr[0::2].diff().tolist()
    parts = zip(values.split(sizes), signs.split(sizes), strict=True)
    return np.array([bias_moment(*part, found[0].bias_range, p).mean() for part in parts]), out


def bias_moment(values: Tensor, signs: Tensor, bias_range: float, p: float) -> Tensor:
    """[channels]: the mean over b in [−B, B] of |Σ_i signs[i]·ReLU(values[i, c] − b)|^p.

    The sum is linear in b between neighbouring values, and on each such piece the integral is elementary.
    """
    ends = values.new_tensor([[-bias_range], [bias_range]]).expand(2, values.shape[1])
    knots, order = torch.cat([values, ends]).sort(dim=0, descending=True)
    lengths = knots[:-1] - knots[1:]
    slopes = torch.cat([signs, signs.new_zeros(2)])[order].cumsum(dim=0)[:-1]
    stop = (slopes * lengths).cumsum(dim=0)
    start = stop - slopes * lengths
    rise = (stop * stop.abs() ** p - start * start.abs() ** p) / (p + 1)
    pieces = torch.where(slopes == 0, lengths * start.abs() ** p, rise / slopes)
    return (pieces * ((knots[:-1] <= bias_range) & (knots[1:] >= -bias_range))).sum(dim=0) / (2 * bias_range)
