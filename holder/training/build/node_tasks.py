"""What labels on nodes ask of a config."""

from collections.abc import Collection
from dataclasses import replace

import torch
from torch import nn

from holder.config.schema import Config, DatasetConfig
from holder.data.dataset import GraphDataset
from holder.support.errors import HolderError
from holder.support.resources import require_memory
from holder.training.build.datasets import LoadedData, load_data
from holder.training.devices import choose_accelerator


def with_own_folds(config: Config, overrides: Collection[str], data: LoadedData | None = None) -> Config:
    """The config under which each column of the masks of a user's PyG data is a fold, unless a protocol was chosen."""
    given = {override.partition("=")[0].lstrip("+") for override in overrides}
    if config.protocol.name != "holdout" or given & {"protocol", "protocol.name"}:
        return config
    if data is None and config.dataset.is_pyg and (config.dataset.path is None or _has_node_labels(config.dataset)):
        data = load_data(config)
    if data is None or (folds := len(data.dataset.folds)) < 2:
        return config
    return replace(config, protocol=replace(config.protocol, name="masks", folds=folds))


def _has_node_labels(dataset: DatasetConfig) -> bool:
    """Of a file. This is quicker than loading it, and leaves the report of its faulty rows to the run."""
    from holder.data.user.readers.rows import read_rows
    from holder.data.user.readers.source import Selection

    selection = Selection.of(dataset.node_features, dataset.edge_features)
    return read_rows(str(dataset.path), labelled=True, selection=selection).node_labels is not None


def check_node_settings(config: Config) -> None:
    obstacles = {
        "model.readout pools the nodes of a graph": config.model.readout,
        "esan.policy pools the subgraphs of a graph": config.esan.policy,
        "stability.every compares whole graphs": config.stability.every,
        "training on several devices (trainer.devices) needs labels on graphs": config.trainer.has_ranks,
    }
    for obstacle, present in obstacles.items():
        if present:
            raise HolderError(f"The labels are on the nodes, and {obstacle}. Leave that setting out.")


def check_graph_fits(config: Config, dataset: GraphDataset, model: nn.Module, width: int) -> None:
    """Refuse a graph on which a step cannot fit. A layer with many values for each edge, such as PNA, needs more."""
    store, depth, device = dataset.store, config.model.depth, torch.device(choose_accelerator(config.trainer))
    nodes, edges = store.max_nodes, int(store.edge_ptr.diff().max())
    backbone = getattr(model, "backbone", None)
    if backbone is not None and hasattr(backbone, "check_memory"):
        backbone.check_memory(min(config.batch_size, len(store)), nodes, device=device)
    # A layer keeps about four floats for each node and channel. For each edge and channel, ours keep a rank in every
    # layer, and PyG's hold three floats in one layer at a time.
    per_edge = {"mpnn": depth, "mlp": 0, "gcn_linear": 0}.get(config.model.layer, 12)
    require_memory(
        width * (16.0 * depth * nodes + per_edge * edges),
        f"Training is full-batch, and a step on a graph of {nodes:,} nodes and {edges:,} edges",
        "Lower model.width or model.depth, or cut the graph into smaller ones.",
        available=torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else None,
    )
