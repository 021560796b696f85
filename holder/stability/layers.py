"""Distortion layer by layer: the Wasserstein distance between two graphs' node states, against TMD at that depth.

Pooling the states instead would blame a layer for what the pooling loses.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook
from torch_geometric.data import Batch, Data
from torch_geometric.nn import MessagePassing

from holder.distances.graphs import relabelled
from holder.nn.blocks.stack import LayerStack
from holder.stability.distortion import Spread, embedding_distances
from holder.stability.embedding import Embedded, Model, batched, embed_batch

_NOISE_GRAPHS = 16  # graphs that are also run relabelled, to measure the noise of the states
States = list[np.ndarray]  # for each graph, [nodes, width]


@dataclass(frozen=True)
class LayerSpread:
    """How one stage of a model keeps the followed pairs apart."""

    name: str  # "input", "layer 1", …, "readout"
    depth: int  # of the TMD that it is held against
    spread: Spread | None  # on the random pairs
    apart: int  # followed pairs with a positive TMD at this depth
    collapsed: int  # those of them whose states are within their noise


class FollowedPairs:
    """The pairs that are followed through every model's layers: some at random, and some that end up closest."""

    def __init__(self, graphs: Sequence[Data], pairs: np.ndarray, random: np.ndarray, batch_size: int) -> None:
        used, places = np.unique(pairs, return_inverse=True)
        self.pairs, self.random, self._places = pairs, random, places.reshape(-1, 2)
        generator, chosen = torch.Generator().manual_seed(0), [graphs[place] for place in used.tolist()]
        copies = [relabelled(graph, generator) for graph in chosen[:_NOISE_GRAPHS]]
        self._twins = np.stack([np.arange(len(copies)), len(used) + np.arange(len(copies))], axis=1)
        self._batches = batched([*chosen, *copies], batch_size)

    def through(self, model: Model, embedded: Embedded, tmd: Sequence[np.ndarray]) -> list[LayerSpread]:
        """Each stage of the model, or none if its layers cannot be found. `tmd` holds the pairs' TMD at each depth."""
        found = [node_states(model, batch) for batch in self._batches]
        stages = []
        for layer in found[0] if all(own.keys() == found[0].keys() for own in found) else ():
            states = [
                rows
                for own, batch in zip(found, self._batches, strict=True)
                for rows in np.split(own[layer].detach().cpu().double().numpy(), batch.ptr[1:-1].tolist())
            ]
            if not all(np.isfinite(rows).all() for rows in states):
                return []
            sizes = np.array([np.linalg.norm(rows, axis=1).sum() for rows in states])
            moved = _transport_costs(states, self._twins) / sizes[self._twins[:, 0]].clip(np.finfo(float).tiny)
            noise = max(moved.max(), torch.finfo(found[0][layer].dtype).eps) * sizes[self._places].sum(axis=1)
            name, depth = f"layer {layer}" if layer else "input", min(layer, len(tmd) - 1)
            stages.append(self._stage(name, depth, _transport_costs(states, self._places), noise, tmd[depth]))
        if stages:
            distances, noise = embedding_distances(embedded.rows, self.pairs), embedded.noise[self.pairs].sum(axis=1)
            stages.append(self._stage("readout", len(tmd) - 1, distances, noise, tmd[-1]))
        return stages

    def _stage(self, name: str, depth: int, distances: np.ndarray, noise: np.ndarray, tmd: np.ndarray) -> LayerSpread:
        apart, collapsed = tmd > 0, distances <= noise
        counted = apart & self.random
        spread = Spread.of(np.where(collapsed, 0, distances)[counted] / tmd[counted])
        return LayerSpread(name, depth, spread, int(apart.sum()), int((apart & collapsed).sum()))


def node_states(model: Model, batch: Batch) -> dict[int, Tensor]:
    """The node states [nodes, width] by the number of layers that they have passed.

    They are those of holder's stack of layers if the model runs one, and otherwise the outputs of its convolutions
    in the order of their calls. A global hook finds them, so this works inside a plain function too.
    """
    stacks: list[tuple[LayerStack, Any, Any]] = []
    outputs: list[Tensor] = []

    def record(module: nn.Module, args: Any, kwargs: Any, out: Any) -> None:
        if isinstance(module, LayerStack):
            stacks.append((module, args, kwargs))
        elif isinstance(module, MessagePassing):
            first = out[0] if isinstance(out, tuple) else out
            outputs.append(first.clone())  # an activation may overwrite it

    with register_module_forward_hook(record, with_kwargs=True):
        embed_batch(model, batch)
    if len(stacks) == 1:
        stack, args, kwargs = stacks[0]
        with torch.no_grad():
            states = dict(enumerate(stack.node_states(*args, **kwargs)))
    else:
        states = dict(enumerate(outputs, 1))
    return {layer: rows.flatten(1) for layer, rows in states.items() if rows.ndim > 1 and len(rows) == batch.num_nodes}


def _transport_costs(states: States, pairs: np.ndarray) -> np.ndarray:
    """The least sum of Euclidean distances over matchings of two graphs' states, padded with zeros."""
    norms = [np.linalg.norm(rows, axis=1) for rows in states]
    costs = np.empty(len(pairs))
    for place, pair in enumerate(pairs.tolist()):
        small, large = sorted(pair, key=lambda graph: len(states[graph]))
        cost = np.empty((len(states[large]), len(states[large])))
        cost[: len(states[small])], cost[len(states[small]) :] = cdist(states[small], states[large]), norms[large]
        costs[place] = cost[linear_sum_assignment(cost)].sum()
    return costs
