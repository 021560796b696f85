"""The rows of a user's file that repeat each other, and the notes on them."""

from collections import defaultdict

import numpy as np
from torch import Tensor

from holder.data.molecules import ATOM_FEATURES
from holder.data.repeats import repeat_groups
from holder.data.user.corpus import Corpus
from holder.data.user.readers.source import Row


def groups_of(corpus: Corpus, repeats: str | None) -> Tensor | None:
    assert corpus.store is not None
    if repeats == "group":
        features = ATOM_FEATURES if corpus.molecules else corpus.spec.node_features
        return repeat_groups(corpus.molecules or corpus.store, features)
    return None if repeats == "keep" else corpus.units


def repeat_notes(noun: str, units: Tensor | None) -> list[str]:
    count = 0 if units is None else int((units.bincount() > 1).sum())
    note = f"{noun.title()}s that occur more than once: {count:,}. Each stays on one side of any split."
    return [note] if count else []


def conflict_notes(noun: str, rows: list[Row], copies: Tensor | None, y: np.ndarray) -> list[str]:
    members = defaultdict(list)
    for graph, unit in enumerate([] if copies is None else copies.tolist()):
        members[unit].append(graph)
    repeated = [graphs for graphs in members.values() if len(graphs) > 1]
    conflicts = [graphs for graphs in repeated if (np.fmin.reduce(y[graphs]) < np.fmax.reduce(y[graphs])).any()]
    if not conflicts:
        return []
    shown = "; ".join(" and ".join(str(rows[graph].line) for graph in graphs[:5]) for graphs in conflicts[:20])
    return [
        f"{noun.title()}s with conflicting labels: {len(conflicts):,}, at {rows[0].counted}s {shown}"
        f"{'; …' if len(conflicts) > 20 else ''}. All of their rows are used."
    ]
