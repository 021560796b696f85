"""Recognising a benchmark among a user's data, so that it has one metric however it is given."""

from holder.data.store import GraphStore

# The two-class TU datasets, by their numbers of graphs and of nodes. Their published scores are accuracies.
_TWO_CLASSES = {
    (188, 3371): "MUTAG",
    (344, 4915): "PTC_MR",
    (405, 14479): "BZR",
    (756, 32075): "DHFR",
    (1000, 19773): "IMDB-BINARY",
    (1113, 43471): "PROTEINS",
    (2000, 859254): "REDDIT-BINARY",
    (4110, 122747): "NCI1",
    (4127, 122494): "NCI109",
}


def two_class_benchmark(store: GraphStore | None) -> str | None:
    """The name of the TU dataset of this size."""
    return None if store is None else _TWO_CLASSES.get((len(store), int(store.node_ptr[-1])))
