"""recipe=common promises every model the same edge features. A comparison that breaks the promise is refused."""

from collections.abc import Mapping
from typing import Any

from holder.support.errors import HolderError


def should_read_edge_features(recipe: str | None, settings: Mapping[str, Any]) -> bool:
    """Not a model that is meant to go without: one with model.edge_features=null, or one that sees no edges."""
    sees_edges = settings.get("model.layer") != "mlp" and settings.get("model.depth") != 0
    return str(recipe).startswith("common") and bool(settings.get("model.edge_features")) and sees_edges


def check_all_read(reads: Mapping[str, bool | None]) -> None:
    """`reads` says by name whether each such model on one dataset reads them; None is for data that have none."""
    reading, ignoring = ([name for name, value in reads.items() if value is answer] for answer in (True, False))
    if reading and ignoring:
        raise HolderError(
            f"Under recipe=common, {reading[0]} reads the data's edge features, and these take no edge_attr: "
            f"{', '.join(ignoring)}. So the comparison would not be level. Set model.edge_features=null for all, or "
            "give each class's forward an edge_attr. To compare them as they are, set model.edge_features=null for "
            "just those rows, and the table will say so."
        )
