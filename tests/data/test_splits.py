import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, StratifiedKFold

from holder.data.dataset import GraphDataset
from holder.data.schema import Features, Task
from holder.data.sources.synthetic import eps_trees
from holder.data.splits import holdout, k_fold, split_off
from holder.data.store import GraphStore
from holder.support.errors import HolderError


def labelled(y, kind="multiclass", units=None):
    count = len(y)
    y = torch.tensor(y) if kind == "multiclass" else torch.tensor(y).float()[:, None]
    store = GraphStore.from_edges(torch.ones(count, 1), torch.empty(2, 0).long(), torch.arange(count + 1), y=y)
    task = Task(kind, {"multiclass": "accuracy", "binary": "auroc", "regression": "mae"}[kind], ("y",))
    return GraphDataset("toy", store, task, Features("float", 1), units=units and torch.tensor(units))


@pytest.mark.parametrize(
    ("kind", "splitter"), [("multiclass", StratifiedKFold), ("binary", StratifiedKFold), ("regression", KFold)]
)
def test_folds_are_scikit_learns(kind, splitter):
    y = np.random.default_rng(0).integers(2, size=57).tolist()
    expected = splitter(10, shuffle=True, random_state=3).split(y, y)
    folds = k_fold(labelled(y, kind), 10, seed=3)
    assert [[part.tolist() for part in fold] for fold in folds] == [[p.tolist() for p in fold] for fold in expected]


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(5, 20)), max_size=40), st.integers(0, 99), st.booleans())
def test_every_split_is_an_ascending_partition_that_keeps_units_whole(rows, seed, grouped):
    y, units = zip(*rows, *((0, unit) for unit in range(5)), strict=True)
    dataset = labelled(y, units=units if grouped else None)
    folds = k_fold(dataset, 3, seed)
    inner = split_off(dataset, folds[0][0], 0.1, seed)
    for parts in [[*holdout(dataset, seed=seed).values()], *folds, [held for _, held in folds], [*inner, folds[0][1]]]:
        assert torch.cat(parts).sort().values.equal(torch.arange(len(y)))
        assert all(len(part) and (part.diff() > 0).all() and part.dtype == torch.int64 for part in parts)
        if grouped:
            assert sum(len(dataset.units[part].unique()) for part in parts) == len(set(units))


def test_holdout_is_stratified_and_follows_its_seed():
    dataset = labelled([0] * 90 + [1] * 10, "binary")
    for seed in range(5):
        parts = holdout(dataset, (0.7, 0.1, 0.2), seed).values()
        assert [(len(part), dataset.store.y[part].sum()) for part in parts] == [(70, 7), (10, 1), (20, 2)]
    first, again, other = (holdout(dataset, seed=seed)["test"] for seed in (0, 0, 1))
    assert first.equal(again) and not first.equal(other)
    assert len(holdout(dataset, (0.8, 0.2, 0))["test"]) == 0


def test_pairs_are_split_80_10_10():
    assert [len(part) for part in holdout(eps_trees(height=2)).values()] == [160, 20, 20]


def test_an_inner_split_reads_no_label_outside_its_graphs():
    y, inner = [0, 1] * 20, torch.arange(30)
    assert split_off(labelled(y), inner, 0.2)[1].equal(split_off(labelled(y[:30] + [2] * 10), inner, 0.2)[1])


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (lambda: holdout(labelled([0, 1])), "has 2 graphs to split, too few"),
        (lambda: holdout(labelled([0, 1] * 9), (80, 10, 10)), "add up to 1"),
        (lambda: holdout(labelled([0] * 50 + [1], "binary")), "lacks one of the two classes"),
        (lambda: k_fold(labelled([0] * 50 + [1] * 3, "binary"), 5), "no AUROC. Ask for fewer folds"),
        (lambda: k_fold(labelled([0, 1] * 9, units=[0, 1] * 9), 3), "in 2 groups .* too few for 3 folds"),
        (lambda: k_fold(labelled([0, 1]), 1), "at least 2 folds"),
        (lambda: split_off(labelled([0, 1]), torch.arange(2), 1), "between 0 and 1"),
    ],
)
def test_impossible_splits_are_refused(split, message):
    with pytest.raises(HolderError, match=message):
        split()


@pytest.mark.parametrize("rare", [0, 1])
@pytest.mark.parametrize(("count", "expected"), [(3, [1, 1, 1]), (4, [2, 1, 1])])
def test_a_rare_class_reaches_every_part(rare, count, expected):
    dataset = labelled([1 - rare] * 150 + [rare] * count, "binary")
    for seed in range(3):
        parts = list(holdout(dataset, seed=seed).values())
        assert [int((dataset.store.y[part] == rare).sum()) for part in parts] == expected
        assert torch.cat(parts).sort().values.equal(torch.arange(len(dataset))) and len(parts[1]) == len(parts[2]) == 15


def test_each_part_of_a_small_set_has_room_for_both_classes():
    dataset = labelled([0, 1] * 6, "binary")
    assert [(len(part), dataset.store.y[part].sum()) for part in holdout(dataset).values()] == [(8, 4), (2, 1), (2, 1)]
