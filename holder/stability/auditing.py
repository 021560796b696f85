"""The audit: how far apart one model, or several, keep the graphs of one dataset."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from torch import nn
from torch_geometric.data import Data

from holder.distances.graphs import listed_graphs, node_features
from holder.distances.tree_mover import Options, check_depth
from holder.distances.wl import wl_classes
from holder.stability.ceiling import Labels, as_read, ceilings, duplicates, split_places
from holder.stability.comparison import Comparison
from holder.stability.conflicts import find_conflicts
from holder.stability.distortion import embedding_distances, input_distances, other_blank
from holder.stability.embedding import Embedded, Embedder, Model, node_attributes
from holder.stability.exponents import exponents_of
from holder.stability.layers import FollowedPairs
from holder.stability.pairs import Chosen, nearest_pairs, report_on_pairs
from holder.stability.report import Report
from holder.stability.seeds import Seeds
from holder.support.console import progress
from holder.support.errors import HolderError
from holder.support.resources import require_memory

_FOLLOWED = 600  # random pairs that are followed through the layers, beside each model's closest


@dataclass(frozen=True)
class Subject:
    """A model to audit, with one set of weights for each seed. `audit` explains the options that it shares."""

    name: str
    models: Sequence[Model]
    depth: int | None = None  # default: that of the audit
    edge_features: bool | None = None
    encodings: bool | str | Sequence[str] | None = None
    beyond_wl: bool = False
    predictions: ArrayLike | None = None  # those of the first model
    splits: Mapping[str, ArrayLike] | None = None  # those of the first model; default: those of the audit
    graphs: Sequence[Data] | None = None  # the audit's graphs in their order, if this model needs other attributes
    batch_size: int | None = None
    untrained: bool = False  # it is ranked among the untrained, and labels say nothing about it
    detailed: bool = True  # if False, it appears only in the comparison


def audit(
    embed: Any,
    graphs: Iterable[Any],
    *,
    depth: int | None = None,
    labels: ArrayLike | None = None,
    regression: bool | None = None,
    splits: Mapping[str, ArrayLike] | None = None,
    categorical: bool | None = None,
    blank: ArrayLike | None = None,
    edge_features: bool | None = None,
    encodings: bool | str | Sequence[str] | None = None,
    beyond_wl: bool = False,
    max_pairs: int = 50_000,
    name: str = "model",
    seed: int = 0,
    predictions: ArrayLike | None = None,
) -> Report:
    """Compare a model's embeddings of `graphs` with their Tree Mover's Distance, which sees what the model reads.

    Args:
        embed: a function of a PyG Batch, or a module of (x, edge_index, batch), that gives one row a graph. A module
            is copied and put in evaluation mode. For a function, that is up to the caller. Or a model from
            `holder.fit` or `holder.load`, with any inputs that it takes; of several folds, the first is audited.
        depth: the model's number of message-passing layers. A trained model knows it, and `beyond_wl` too.
        labels: [graphs] or [graphs, targets], NaN where missing. Default: each graph's y.
        regression: whether the labels are quantities. Default: if they are floats other than 0 and 1.
        splits: the places of each split's graphs, training first, to find duplicates across them.
        categorical: whether node features are numbers of categories. Default: if they are integers.
        blank: the feature that TMD pads with, which no node should have. Default: 0, or if a node has that, a
            number below all features.
        edge_features: whether the model reads edge features. Default: found by changing `edge_attr`.
        encodings: the node attributes that the model reads beside x, such as "random_walk_pe". Default: found by
            changing each. True says that it reads some, even if it computes them itself, and False that it does not.
        beyond_wl: whether it is stronger than message passing, as ESAN and FGNN are.
        max_pairs: with more pairs than this, compare this many at random, and each graph with its nearest embeddings.
        predictions: a trained model's values or classes, in the form of the labels, to see where its errors lie.
    """
    known = embed.audit_subject(graphs) if hasattr(embed, "audit_subject") else Subject(name, [embed])
    depth, beyond_wl = known.depth if depth is None else depth, beyond_wl or known.beyond_wl
    subject = Subject(name, known.models, depth, edge_features, encodings, beyond_wl, predictions, splits)
    comparison = audit_models(
        [replace(subject, batch_size=known.batch_size)],
        known.graphs or graphs,
        labels=labels,
        regression=regression,
        categorical=categorical,
        blank=blank,
        max_pairs=max_pairs,
        seed=seed,
    )
    return cast(Report, comparison.models[0].reports[0])


def audit_models(
    models: Mapping[str, Model | Sequence[Model]] | Sequence[Subject],
    graphs: Iterable[Data],
    *,
    depth: int | None = None,
    labels: ArrayLike | None = None,
    regression: bool | None = None,
    splits: Mapping[str, ArrayLike] | None = None,
    categorical: bool | None = None,
    blank: ArrayLike | None = None,
    max_pairs: int = 50_000,
    name: str | None = None,
    seed: int = 0,
    distortion_only: bool = False,
) -> Comparison:
    """Audit several models on the same pairs. `models` maps each name to a model, or to a list with one for each seed.

    A list of `Subject` in its place gives each model its own options. `distortion_only` leaves out the layers, the
    exponents and all that concerns labels. The other arguments are those of `audit`.
    """
    subjects, graphs = _subjects(models), listed_graphs(graphs)
    if len(graphs) < 2:
        raise HolderError("An audit compares graphs: give at least two.")
    check_size(max(graph.num_nodes or 0 for graph in graphs))
    options: Options = {"categorical": node_features(graphs, categorical)[1], "blank": blank}
    targets, rng = Labels.of(graphs, labels, regression), np.random.default_rng(seed)
    shared = _Shared(seed, options)
    with progress("Embedding", sum(len(subject.models) for subject in subjects)) as advance:
        audits = [_Audit(subject, graphs, depth, splits, targets, shared, advance) for subject in subjects]

    chosen = Chosen.of(len(graphs), max_pairs, (pairs for each in audits for pairs in each.nearest_pairs()), rng)
    for each in audits:
        each.compare(chosen, rng)
    if not distortion_only:
        followed = _followed_pairs(audits, chosen, rng)
        with progress("Layers and exponents", len(audits)) as advance:
            for each in audits:
                each.follow(followed)
                if each.subject.detailed:
                    each.add_exponents(seed)
                    each.add_labels(chosen, targets)
                advance(1)
    results = [Seeds(a.name, a.reports, a.untrained, a.subject.detailed) for a in audits]
    return Comparison(name or ", ".join(subject.name for subject in subjects if subject.detailed), results)


def check_size(nodes: int) -> None:
    """Refuse at once what TMD would refuse after the models have run: it holds three tables of pairs of nodes."""
    require_memory(3 * 8.0 * nodes**2, f"An audit of a graph of {nodes:,} nodes", "Leave the largest graphs out.")


def _subjects(models: Mapping[str, Model | Sequence[Model]] | Sequence[Subject]) -> list[Subject]:
    if isinstance(models, Mapping):
        models = [Subject(name, each if isinstance(each, Sequence) else [each]) for name, each in models.items()]
    if not isinstance(models, Sequence) or not models or not all(isinstance(s, Subject) and s.models for s in models):
        raise HolderError('Give the models by name, each with one or more seeds, as in {"gin": [first, second]}.')
    return list(models)


def _followed_pairs(audits: Sequence["_Audit"], chosen: Chosen, rng: np.random.Generator) -> Chosen:
    closest = [(p.first, p.second) for each in audits for report in each.reports for p in report.closest.worst]
    sample = rng.permutation(chosen.pairs[chosen.random])[:_FOLLOWED]
    both = np.concatenate([sample, np.reshape(closest, (-1, 2))]).astype(int)
    pairs, first = np.unique(both, axis=0, return_index=True)
    return Chosen(pairs, first < len(sample))


class _Shared:
    """The batches and the distances that models with the same inputs have in common."""

    def __init__(self, seed: int, options: Options) -> None:
        self.seed, self.options = seed, options
        self._embedders: dict[object, Embedder] = {}
        self._distances: dict[object, np.ndarray] = {}

    def embedder(self, graphs: Sequence[Data], batch_size: int | None) -> Embedder:
        if (key := (id(graphs), batch_size)) not in self._embedders:
            self._embedders[key] = Embedder(graphs, self.seed, batch_size)
        return self._embedders[key]

    def tmd(self, audit: "_Audit", chosen: Chosen, depth: int) -> np.ndarray:
        """The pairs' TMD on what this model reads."""
        key = id(audit.graphs), audit.edge_features, audit.encodings, chosen.pairs.tobytes(), depth
        if key not in self._distances:
            own: Options = {"blank": audit.blank, "edge_features": audit.edge_features, "encodings": audit.encodings}
            self._distances[key] = input_distances(audit.graphs, chosen.pairs, depth, self.options | own)
        return self._distances[key]


class _Audit:
    """The audit of one subject, step by step. It starts by embedding the graphs and finding what the model reads."""

    def __init__(
        self,
        subject: Subject,
        graphs: Sequence[Data],
        depth: int | None,
        splits: Mapping[str, ArrayLike] | None,
        labels: Labels | None,
        shared: _Shared,
        advance: Callable[[int], None],
    ) -> None:
        depth = depth if subject.depth is None else subject.depth
        check_depth(depth)
        assert depth is not None
        self.subject, self.depth, self.shared, self.graphs = subject, depth, shared, subject.graphs or graphs
        if len(self.graphs) != len(graphs):
            raise HolderError(
                f"{subject.name} has {len(self.graphs)} graphs of its own. Give the audit's {len(graphs)}."
            )
        blank = shared.options["blank"]
        self.blank: Any = other_blank(self.graphs, shared.options["categorical"]) if blank is None else blank
        self.splits = split_places(splits if subject.splits is None else subject.splits, len(graphs))
        self.predictions = None if labels is None or subject.predictions is None else labels.coded(subject.predictions)
        self.embedder = embedder = shared.embedder(self.graphs, subject.batch_size)
        self.models: list[Model] = []
        self.embedded: list[Embedded] = []
        for given in subject.models:
            model = copy.deepcopy(given).eval() if isinstance(given, nn.Module) else given
            embedded = embedder.embed(model)
            # The same weights again are not another seed, and would give an interval of width 0.
            if not any(embedded.rows.equal(earlier.rows) for earlier in self.embedded):
                self.models.append(model)
                self.embedded.append(embedded)
            advance(1)
        # A factory that gives the same weights whatever the seed has loaded them.
        self.untrained = subject.untrained and (len(self.models) > 1 or len(subject.models) == 1)
        self.name = f"untrained {subject.name}" if self.untrained else subject.name
        self.reports: list[Report] = []

        first, named = (self.models[0], self.embedded[0]), subject.encodings
        reads_edges = embedder.reads(*first, "edge_attr") if subject.edge_features is None else subject.edge_features
        self.edge_features = reads_edges and any(graph.edge_attr is not None for graph in self.graphs)
        if named is None or named is True:
            self.encodings = embedder.encodings_read(*first)
        else:
            self.encodings = (named,) if isinstance(named, str) else tuple(named or ())
        hidden = {
            "edge features": reads_edges and not self.edge_features,
            "encodings": named is True and not self.encodings,
            "structure beyond 1-WL": subject.beyond_wl,
        }
        self.unseen = " and ".join(part for part, read in hidden.items() if read)

    def nearest_pairs(self) -> Iterable[np.ndarray]:
        classes = np.arange(len(self.graphs))
        if not self.encodings and not self.unseen:
            classes = wl_classes(as_read(self.graphs, self.edge_features), depth=self.depth)
        return (nearest_pairs(embedded.rows, classes) for embedded in self.embedded)

    def compare(self, chosen: Chosen, rng: np.random.Generator) -> None:
        tmd = self.shared.tmd(self, chosen, self.depth)
        for embedded in self.embedded:
            report = report_on_pairs(self.name, self.depth, self.graphs, embedded, chosen, tmd, self.unseen, rng)
            report.edge_features, report.encodings = self.edge_features, self.encodings
            if self.blank is not self.shared.options["blank"]:
                report.notes.append(
                    f"Some nodes have only zeros as features, so TMD pads with the blank {self.blank:g}."
                )
            if self.reports or not self.subject.detailed:  # only a first report is drawn
                report.points, report.drawn = report.points[:0], {}
            self.reports.append(report)

    def follow(self, chosen: Chosen) -> None:
        followed = FollowedPairs(self.graphs, chosen.pairs, chosen.random, self.embedder.batch_size)
        tmd = [self.shared.tmd(self, chosen, depth) for depth in range(self.depth + 1)]
        for model, embedded, report in zip(self.models, self.embedded, self.reports, strict=True):
            report.layers = followed.through(model, embedded, tmd)
            if not report.layers:
                report.withheld["layers"] = "No node states were found, of holder's layers or of PyG's convolutions."

    def add_exponents(self, seed: int) -> None:
        report = self.reports[0]
        example = next((graph for graph in self.graphs if graph.num_edges), self.graphs[0])
        if self.shared.options["categorical"]:
            report.withheld["exponents"] = "The inputs are categories, which cannot be moved by ε."
        elif example.x is None or example.x.ndim > 2:
            report.withheld["exponents"] = "The graphs have no feature matrix x that the families could stand in for."
        else:
            # A model may ask for an attribute without depending on it, so the families get them all.
            constant = sorted({*node_attributes(example), *self.encodings})
            constant += ["edge_attr"] if example.num_edges and example.edge_attr is not None else []
            report.exponents, refused, dtype = exponents_of(self.models[0], example, constant, self.depth, seed)
            report.exponent_precision = str(dtype).removeprefix("torch.")
            report.withheld |= {f"exponent on {family}": reason for family, reason in refused.items()}

    def add_labels(self, chosen: Chosen, labels: Labels | None) -> None:
        report, embedded, seen = self.reports[0], self.embedded[0], as_read(self.graphs, self.edge_features)
        if labels is not None and not self.untrained:
            tmd = self.shared.tmd(self, chosen, self.depth)
            distances = embedding_distances(embedded.rows, chosen.pairs)
            measured = chosen.pairs, chosen.random, tmd, distances, embedded.noise[chosen.pairs].sum(axis=1)
            report.conflicts = find_conflicts(*measured, labels, self.predictions, self.splits)
            report.drawn |= {p: self.graphs[p] for pair in report.conflicts.worst for p in (pair.first, pair.second)}
        if self.encodings or self.subject.encodings or self.subject.beyond_wl:
            more = "structure beyond 1-WL" if self.subject.beyond_wl else "encodings"
            report.withheld["ceiling"] = f"The model reads {more}, so WL-equivalent graphs set it no limit."
        elif labels is None:
            report.withheld["ceiling"] = "The graphs have no labels, one row a graph."
        else:
            report.ceilings = ceilings(seen, labels.values, labels.regression, self.depth)
        if len(self.splits) > 1:
            report.duplicates = duplicates(seen, self.splits)
        else:
            report.withheld["duplicates"] = "No splits were given."
