"""When a fit numbers the trees of its whole dataset beforehand. Otherwise the model numbers those of each batch."""

from torch import nn

from holder.config.schema import Config
from holder.data.store import GraphStore
from holder.kernels.dispatch import backend_name
from holder.nn import ESAN, GraphPredictor
from holder.nn.fast import why_not_shared

SLOTS = range(2**19, 2**24)  # Σ nodes² over the graphs. Fewer do not repay it, and more would take gigabytes


def with_trees(config: Config, model: nn.Module, store: GraphStore, on_cpu: bool) -> GraphStore:
    """The store to train on. The choice never depends on the free memory or the cache, so a resumed fit is the same."""
    if not (isinstance(model, GraphPredictor) and isinstance(esan := model.backbone, ESAN)):
        return store
    if not on_cpu or backend_name("cpu") != "numba" or config.compile or config.trainer.limit_train_batches is not None:
        return store
    if model.share_trees is False or model.positional_encoder is not None or why_not_shared(model, training=True):
        return store
    if esan.architecture != "ds" or not esan.layers or int(store.node_ptr.diff().square().sum()) not in SLOTS:
        return store
    from holder.data.trees import BagSettings, TreeStore

    bags = BagSettings(esan.policy, esan.hops, esan.num_layers, model.reads_edge_attr)
    return TreeStore(**vars(store), bags=bags, keep=config.dataset.source != "memory")
