import math
import re

import numpy as np
import pytest
import torch
from scipy import stats
from torch_geometric.data import Data
from torch_geometric.nn import GIN, global_add_pool

from holder.data.sources.synthetic import eps_tree_pair
from holder.nn import SortMPNN
from holder.stability import Subject, audit, audit_models
from holder.stability.distortion import Spread
from holder.stability.seeds import Estimate
from holder.support.errors import HolderError

POINTS = [Data(row[None]) for row in torch.rand(30, 3, generator=torch.Generator().manual_seed(0)) + 1]


def scaled(*factors):
    return lambda batch: batch.x * torch.tensor(factors)


def test_an_interval_is_students_on_logarithms():
    values = [2.0, 3.0, 7.0]
    expected = np.exp(stats.ttest_1samp(np.log(values), 0).confidence_interval())
    assert Estimate.of(values).value == pytest.approx(stats.gmean(values))
    assert Estimate.of(values).interval == pytest.approx(tuple(expected))
    assert Estimate.of(values, least=1).interval == pytest.approx((1, expected[1]))
    assert Estimate.of([2.0]) == Estimate(2.0, None)
    assert Estimate.of([2.0, 3.0, math.inf]) == Estimate(3.0, (2.0, math.inf))


def test_the_extremes_have_no_part_in_the_typical_distortion():
    ratios = np.linspace(1, 2, 40)
    assert Spread.of(np.r_[0, ratios[1:-1], 1e9]).typical == Spread.of(ratios).typical < 2


def test_one_extreme_pair_does_not_decide_the_verdict():
    def meeting(factor):
        """Nearly an isometry, but the first two points meet."""
        return lambda b: torch.where((b.x == POINTS[0].x).all(1, True), POINTS[1].x, b.x) * torch.tensor([1, 1, factor])

    models = {"squeezed": [scaled(1, 0.1, f) for f in (0.1, 0.11, 0.12)], "meets": [meeting(f) for f in (1, 1.1, 0.9)]}
    comparison = audit_models(models, POINTS, depth=0)
    squeezed, meets = comparison.models
    assert meets.distortion.value == math.inf > squeezed.distortion.value
    first, second = comparison.verdict()
    assert first.startswith("meets keeps TMD better than squeezed")
    assert second == "meets collapses 1 pair with each set of weights."
    assert comparison.html().count('class="verdict"') == 2


def test_no_winner_is_named_without_grounds():
    def verdict(models, graphs=POINTS):
        return audit_models(models, graphs, depth=0, distortion_only=True).verdict()[0]

    a, b = [scaled(1, 1, 2), scaled(1, 1, 4)], [scaled(1, 2, 1), scaled(1, 5, 1)]
    assert "cannot be told apart" in verdict({"a": a, "b": b})
    assert "may be chance" in verdict({"a": [a[0], a[0]], "b": b})  # the same weights twice are one seed
    assert "no verdict" in verdict({"a": a, "b": b}, POINTS[:5])


def test_all_models_get_the_same_pairs():
    models = {"a": scaled(1, 1e-3, 1e-3), "b": scaled(1e-3, 1, 1e-3)}
    a, b = (m.reports[0] for m in audit_models(models, POINTS, depth=0, max_pairs=50, distortion_only=True).models)
    assert np.array_equal(a.points[:, 0], b.points[:, 0])
    assert a.spread.pairs == 50 < a.pairs  # the nearest pairs are compared too, and would bias the quantiles


def test_the_layers_show_where_graphs_collapse():
    torch.manual_seed(0)
    trees = [tree for eps in (0.01, 0.02, 0.03) for tree in eps_tree_pair(4, eps)]
    gin, sort = GIN(1, 8, 2, act=None), SortMPNN(1, 16, 2, max_degree=5, max_nodes=43)
    models = {"linear": lambda b: global_add_pool(gin(b.x, b.edge_index), b.batch), "sort": sort}
    subjects = [Subject(name, [model], detailed=False) for name, model in models.items()]
    linear, kept = (model.reports[0].layers for model in audit_models(subjects, trees, depth=2).models)
    assert [(stage.name, stage.depth) for stage in kept] == [
        ("input", 0),
        ("layer 1", 1),
        ("layer 2", 2),
        ("readout", 2),
    ]
    assert kept[0].spread.typical == pytest.approx(1)
    assert not any(stage.collapsed for stage in kept)
    assert [stage.name for stage in linear] == ["layer 1", "layer 2", "readout"]
    assert linear[0].collapsed == 0 < linear[1].collapsed <= linear[2].collapsed


def test_close_pairs_with_different_labels_and_the_errors_there():
    places = torch.arange(1.0, 41)
    places[[1, 11, 21]] -= 0.99  # these three lie beside the graph before them
    graphs, labels = [Data(x.view(1, 1)) for x in places], np.linspace(0, 1, 40)
    labels[[1, 11]] += 5, 3
    predictions = np.linspace(0, 1, 40)
    predictions[[0, 10]] += 1
    report = audit(lambda b: b.x, graphs, depth=0, labels=labels, predictions=predictions, max_pairs=1000)
    close = [(pair.first, pair.second) for pair in report.conflicts.worst if pair.distance < 0.5]
    assert close == [(pair.first, pair.second) for pair in report.conflicts.worst[:2]] == [(0, 1), (10, 11)]
    (errors,) = report.conflicts.errors
    assert (errors.share, errors.outside_error) == (1, 0)
    assert "errors are larger there" in str(report.conflicts)
    assert re.search(r"label 5.03\s*<br>predicted 0.0256", report.html())

    predictions = labels + (np.arange(40) > 30)
    assert "not clearly" in str(audit(lambda b: b.x, graphs, depth=0, labels=labels, predictions=predictions).conflicts)


@pytest.mark.parametrize("models", [{}, {"a": []}, [scaled(1, 1, 1)], scaled(1, 1, 1)])
def test_models_must_come_by_name(models):
    with pytest.raises(HolderError, match="by name"):
        audit_models(models, POINTS, depth=0)
