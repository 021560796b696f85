"""holder align"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from holder.support.console import say
from holder.support.destinations import check_destination
from holder.support.errors import HolderError
from holder.support.files import write_csv

if TYPE_CHECKING:
    from holder.data.user.readers.network import Network
    from holder.nn.models.siamese import Siamese

_SLOW_NODES = 2000
_FOUND_BY = {
    "isomorphism": "an exact search: the graphs are isomorphic",
    "degree_profiles": "FAQ from degree profiles",
    "convex": "FAQ from the convex relaxation",
    "centre": "FAQ from the centre",
    "model": "FAQ from the model's answer",
}


def align(
    a: Annotated[Path, typer.Argument(help="The source graph: an edge list, GraphML or graph6.")],
    b: Annotated[Path, typer.Argument(help="The target graph. It may have more nodes, or fewer.")],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The mapping, one row for each node of A.")],
    model: Annotated[Path | None, typer.Option(metavar="RUN_DIR", help="A run on dataset=alignment.")] = None,
    method: Annotated[str, typer.Option(help="With no model: auto, degree_profiles, convex or centre.")] = "auto",
) -> None:
    """Map the nodes of A to those of B, keeping as many edges as it can. Up to 5,000 nodes."""
    from holder.alignment.networks import COLUMNS, align_networks, check_size
    from holder.data.user.readers.network import read_network

    out = check_destination(out, ".csv", [a, b])
    source, target = read_network(a), read_network(b)
    for path, network in ((a, source), (b, target)):
        say(f"{path}: {len(network.names):,} nodes, {network.edges.shape[1]:,} edges.")
        for note in network.notes:
            say(f"  {note}")
    if check_size(source, target) > _SLOW_NODES:
        say("Time grows as the cube of the node count, so this may take minutes.")
    out.parent.mkdir(parents=True, exist_ok=True)
    scores = None
    if model is not None:
        from holder.alignment.scoring import score_networks

        scores = score_networks(_load(model, [source, target]), source, target)
    alignment = align_networks(source, target, method=method, scores=scores)
    rows = alignment.rows()
    write_csv(out, COLUMNS, rows)

    kept, edges = alignment.edges_kept, source.edges.shape[1]
    share = f" ({10000 * kept // edges / 100:g}%)" if edges else ""  # rounded down, so that 100% means all
    typer.echo(f"Kept {kept:,} of the {edges:,} edges of {a.name}{share}, by {_FOUND_BY[alignment.method]}.")
    if ambiguous := sum(row["ambiguous"] for row in rows):
        typer.echo(f"Marked as ambiguous, since 1-WL cannot tell the node or its partner from another: {ambiguous:,}.")
    if extra := len(source.names) - len(target.names):
        typer.echo(f"Nodes of {(a if extra > 0 else b).name} that have no partner: {abs(extra):,}.")
    typer.echo(f"Written to {out}")


def _load(run: Path, networks: "list[Network]") -> "Siamese":
    import numpy as np

    from holder.inference.trained import load_models
    from holder.nn.models.siamese import Siamese

    trained = load_models(run)
    model, room = trained.models[0], trained.blueprint.max_degree
    if not isinstance(model, Siamese):
        raise HolderError(
            f"{run} was not trained to align graphs. Leave out --model, or train one with "
            "`holder train model=fgnn dataset=alignment`."
        )
    degree = max(np.bincount(network.edges.ravel()).max(initial=0) for network in networks)
    if trained.config.aggregation.name == "sort" and degree > room:
        say(f"A node has {degree:,} neighbours, and the model was built for {room:,}: its weights are stretched.")
    return model
