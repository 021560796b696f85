"""holder align"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from holder.alignment.clock import Clock
from holder.cli.options import Trust
from holder.support.console import progress_bar, say
from holder.support.destinations import check_destination
from holder.support.errors import HolderError
from holder.support.files import write_csv

if TYPE_CHECKING:
    from holder.alignment.networks import Alignment
    from holder.data.user.readers.network import Network
    from holder.nn.models.siamese import Siamese

Texts = list[str] | None

_SLOW_NODES = 2000
_STARTS = {
    "degree_profiles": "degree profiles",
    "belief": "belief propagation",
    "convex": "the convex relaxation",
    "centre": "the centre",
    "model": "the model's answer",
}
_FOR_EACH = "Once for both files, or once for each; auto leaves it to the file."


def align(
    a: Annotated[Path, Argument(help="The source graph: an edge list, GraphML, GML, graph6 or another format.")],
    b: Annotated[Path, Argument(help="The target graph. It may have more nodes, or fewer.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="The mapping, one row for each node of A.")],
    model: Annotated[Path | None, Option(metavar="RUN_OR_ZIP", help="A run on dataset=alignment.")] = None,
    method: Annotated[str, Option(help="With no model: auto, degree_profiles, belief, convex or centre.")] = "auto",
    time_limit: Annotated[float | None, Option(metavar="SECONDS", help="For the whole command.")] = None,
    chance: Annotated[bool, Option(help="Also align A with a rewired B, to show what chance keeps.")] = True,
    format: Annotated[Texts, Option(metavar="NAME", help=f"Such as edgelist, adjlist or matrix. {_FOR_EACH}")] = None,
    columns: Annotated[Texts, Option(metavar="U,V", help=f"The two columns of nodes. {_FOR_EACH}")] = None,
    trust: Trust = None,
) -> None:
    """Map the nodes of A to those of B, keeping as many edges as it can. Up to 5,000 nodes."""
    from holder.alignment.limits import check_method, check_size, check_time, longest_step

    check_method(method, with_model=model is not None)
    whole = Clock(time_limit)
    out = check_destination(out, ".csv", [a, b, *([model] if model else [])])
    source, target = map(_read, (a, b), _for_each("--format", format), _for_each("--columns", columns))
    if check_size(source, target, method) > _SLOW_NODES and time_limit is None:
        say("Graphs of this size take minutes. --time-limit SECONDS bounds the command.")
    searches, step = 2 if chance else 1, longest_step(source, target, method)
    if time_limit is not None:
        check_time(time_limit, searches * step)

    from holder.alignment.networks import COLUMNS, rewired

    siamese = None if model is None else _load(model, trust or [], [source, target])
    # Each search gets the same time, and some even if loading took it all.
    seconds = None if time_limit is None else max(whole.left() / searches - step, time_limit / 10)
    out.parent.mkdir(parents=True, exist_ok=True)
    alignment = _search(source, target, method, siamese, seconds)
    rows = alignment.rows()
    write_csv(out, COLUMNS, rows)

    kept, edges = alignment.edges_kept, source.edges.shape[1]
    extra = len(source.names) - len(target.names)
    if alignment.method == "isomorphism":
        how = f"by an exact search: the graphs are isomorphic{' but for isolated nodes' if extra else ''}"
    else:
        how = f"starting from {_STARTS[alignment.method]}"
    echo(f"Kept {kept:,} of the {edges:,} edges of {a.name}{_share(kept, edges)}, {how}.")
    if ambiguous := sum(row["ambiguous"] for row in rows):
        echo(f"Marked as ambiguous, since 1-WL cannot tell the node or its partner from another: {ambiguous:,}.")
    if extra:
        echo(f"Nodes of {(a if extra > 0 else b).name} that have no partner: {abs(extra):,}.")
    echo(f"Written to {out}")
    if chance:
        say(f"Aligning with a rewired copy of {b.name}, for comparison. --no-chance skips this.")
        kept = _search(source, rewired(target), method, siamese, seconds).edges_kept
        echo(f"By chance: the same method keeps {kept:,}{_share(kept, edges)} on a rewired copy of {b.name}.")


def _for_each(flag: str, values: Texts) -> list[str | None]:
    """An option's value for A and for B."""
    values = values or ["auto"]
    if len(values) > 2:
        raise HolderError(f"Give {flag} once for both files, or twice: first for A and then for B.")
    return [None if value == "auto" else value for value in (values[0], values[-1])]


def _read(path: Path, format: str | None, columns: str | None) -> "Network":
    from holder.alignment.limits import check_nodes
    from holder.data.user.readers.network import read_network

    network = read_network(path, format, columns, partial(check_nodes, graph=path))
    check_nodes(len(network.names), path)
    say(f"{path}: {len(network.names):,} nodes, {network.edges.shape[1]:,} edges.")
    for note in network.notes:
        say(f"  {note}")
    return network


def _search(
    source: "Network", target: "Network", method: str, model: "Siamese | None", seconds: float | None
) -> "Alignment":
    from holder.alignment.networks import align_networks
    from holder.alignment.scoring import score_networks

    with progress_bar() as bar:
        task = bar.add_task("Aligning", total=None)

        def report(stage: str, done: int, total: int) -> None:
            if done == 0:
                bar.reset(task, description=stage, total=total)
            bar.update(task, completed=done)

        def announce(start: str, kept: int) -> None:
            bar.console.out(f"  From {_STARTS[start]}: {kept:,} edges.", highlight=False)

        clock = Clock(seconds, report)
        scores = None if model is None else score_networks(model, source, target)
        alignment = align_networks(source, target, method=method, scores=scores, clock=clock, announce=announce)
    if clock.stopped:
        say("  The time limit stopped this search. A longer one may keep more edges.")
    return alignment


def _share(kept: int, edges: int) -> str:
    return f" ({10000 * kept // edges / 100:g}%)" if edges else ""  # rounded down, so that 100% means all


def _load(run: Path, trust: list[str], networks: "list[Network]") -> "Siamese":
    import numpy as np

    from holder.inference.trained import load_models
    from holder.nn.models.siamese import Siamese

    trained = load_models(run, trust=trust)
    model, room = trained.models[0], trained.data_spec.max_degree
    if not isinstance(model, Siamese):
        raise HolderError(
            f"{run} was not trained to align graphs. Leave out --model, or train one with "
            "`holder train model=fgnn dataset=alignment`."
        )
    degree = max(np.bincount(network.edges.ravel()).max(initial=0) for network in networks)
    if trained.config.aggregation.name == "sort" and degree > room:
        say(f"A node has {degree:,} neighbours, and the model was built for {room:,}: its weights are stretched.")
    return model
