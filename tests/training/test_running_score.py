import numpy as np
import pytest

from holder.config.schema import Config, ProtocolConfig
from holder.runs.protocols import protocol_of
from holder.runs.scores import sign
from holder.training.logging.running_score import RunningScore

SCORES = np.random.default_rng(0).uniform(0.1, 1, (3, 2, 5))  # [folds, candidates, epochs]


def run_through(metric, by_loss=False, **protocol):
    """The config, each fit's rows, and the running score after each row."""
    config = Config(protocol=ProtocolConfig(folds=3, candidates=[{"seed": 0}, {"seed": 1}], **protocol))
    running, histories, scores = RunningScore(config, metric, by_loss), {}, []
    for (fold, candidate, epoch), value in np.ndenumerate(SCORES):
        name = f"fold{fold}-candidate{candidate}"
        row = {"epoch": epoch + 1, "val_loss": 1 - value, f"val_{metric}": value}
        histories.setdefault(name, []).append(row)
        scores.append(running.add(name, row))
    return config, histories, scores


@pytest.mark.parametrize(
    ("protocol", "metric", "final"),
    [
        ({"name": "xu"}, "accuracy", SCORES.mean(0).max()),
        ({"name": "xu"}, "mae", SCORES.mean(0).min()),
        ({"name": "nested"}, "accuracy", SCORES.max((1, 2)).mean()),
        ({"name": "nested"}, "rmse", SCORES.min((1, 2)).mean()),
        ({"name": "nested", "select": "last"}, "ap", SCORES[..., -1].max(1).mean()),
    ],
)
def test_the_score_ends_as_the_protocols_and_a_lone_fold_never_beats_that(protocol, metric, final):
    _, _, scores = run_through(metric, **protocol)
    assert scores[-1] == pytest.approx(final)
    assert all(sign(metric) * score < sign(metric) * final for score in scores[:10])


@pytest.mark.parametrize("name", ["xu", "nested"])
def test_where_choices_follow_the_loss_it_ends_as_the_protocols_too(name):
    config, histories, scores = run_through("mae", by_loss=True, name=name)
    summaries = {}
    for fit, history in histories.items():
        kept = min(history, key=lambda row: row["val_loss"])
        summaries[fit] = {"metric": "mae", "chosen_by_loss": True, "history": history, "epoch": kept["epoch"]}
        summaries[fit]["scores"] = {"val": kept["val_mae"], "test": 0}
    choice = protocol_of(config).choose(np.reshape([*histories], (3, 2)).tolist(), summaries)
    assert scores[-1] == pytest.approx(np.mean(choice.validation))
    assert scores[-1] > run_through("mae", name=name)[2][-1]


def test_with_one_fold_it_is_the_best_so_far():
    running = RunningScore(Config(protocol=ProtocolConfig(name="holdout")), "mae")
    scores = [running.add("holdout", {"epoch": epoch, "val_mae": mae}) for epoch, mae in enumerate([3, 1, 2], 1)]
    assert scores == [3, 1, 1]
