from dataclasses import asdict

import numpy as np
import pytest

from holder.config.schema import ProtocolConfig
from holder.training.running_score import RunningScore

CURVES = np.random.default_rng(0).uniform(0.1, 1, (3, 2, 5))  # [folds, candidates, epochs]


@pytest.mark.parametrize(
    ("protocol", "metric", "final"),
    [
        ({"name": "xu"}, "accuracy", CURVES.mean(0).max()),
        ({"name": "xu"}, "mae", CURVES.mean(0).min()),
        ({"name": "nested"}, "accuracy", CURVES.max((1, 2)).mean()),
        ({"name": "nested"}, "rmse", CURVES.min((1, 2)).mean()),
        ({"name": "nested", "select": "last"}, "ap", CURVES[..., -1].max(1).mean()),
    ],
)
def test_the_score_ends_as_the_protocols_and_a_lone_fold_never_beats_that(protocol, metric, final):
    running = RunningScore(asdict(ProtocolConfig(folds=3, **protocol)))
    scores = [
        running.add(f"fold{fold}-candidate{candidate}", {"epoch": epoch + 1, "val_loss": 9, f"val_{metric}": value})
        for (fold, candidate, epoch), value in np.ndenumerate(CURVES)
    ]
    assert scores[-1] == pytest.approx(final)
    assert min(scores[:10]) > final if metric in ("mae", "rmse") else max(scores[:10]) < final


def test_with_one_fold_it_is_the_best_so_far():
    running = RunningScore(asdict(ProtocolConfig(name="holdout")))
    scores = [running.add("holdout", {"epoch": epoch, "val_mae": mae}) for epoch, mae in enumerate([3, 1, 2], 1)]
    assert scores == [3, 1, 1]
