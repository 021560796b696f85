"""A run's validation score while it is still training, by which a sweep stops poor trials early."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from holder.config.schema import Config
from holder.runs.fits import fits_of
from holder.runs.protocols import protocol_of
from holder.runs.scores import sign

_Curve = dict[float, tuple[float, float]]  # by epoch: the value that choices follow, and the score; larger is better


class RunningScore:
    """What the protocol would choose from the epochs so far. With `by_loss`, choices follow the validation loss.

    wandb's Bayesian search judges a run by the best value that it ever logged, so one easy fold must not pass for the
    whole run. With k of K folds begun, their mean is therefore made worse: a score is multiplied by k/K, and an error
    is divided by it. Trials stay comparable step for step, and the last value is the run's validation score.
    """

    def __init__(self, config: Config, metric: str, by_loss: bool = False) -> None:
        self.protocol, self.fits, self.metric, self.by_loss = protocol_of(config), fits_of(config), metric, by_loss
        # Fits are grouped by what makes one choice: a fold, or else a candidate whose folds share an epoch.
        self.groups: dict[int | None, dict[str, _Curve]] = defaultdict(lambda: defaultdict(dict))
        self.chosen: dict[int | None, np.ndarray] = {}  # for each group, its folds' pairs at the chosen epoch

    def add(self, name: str, row: Mapping[str, float]) -> float:
        """Take in an epoch of a fit, and give the score so far."""
        fit, by_fold = self.fits[name], self.protocol.keeps_best_epoch
        score, group = sign(self.metric) * row[f"val_{self.metric}"], fit.fold if by_fold else fit.candidate
        self.groups[group][name][row["epoch"]] = (-row["val_loss"] if self.by_loss else score, score)
        curves = [list(curve.values()) for curve in self.groups[group].values()]
        self.chosen[group] = self._best_candidate(curves) if by_fold else self._best_shared_epoch(curves)
        choices = [np.concatenate([*self.chosen.values()])] if by_fold else self.chosen.values()
        _, score = max(map(self._discounted_mean, choices), key=lambda pair: pair[0])
        return sign(self.metric) * float(score)

    def _best_candidate(self, curves: list[list[tuple[float, float]]]) -> np.ndarray:
        last = self.protocol.config.protocol.select == "last"
        return np.array([max(curve[-1] if last else max(curve) for curve in curves)])

    def _best_shared_epoch(self, curves: list[list[tuple[float, float]]]) -> np.ndarray:
        reached = min(map(len, curves))
        pairs = np.array([curve[:reached] for curve in curves])
        return pairs[:, pairs[..., 0].mean(axis=0).argmax()]

    def _discounted_mean(self, pairs: np.ndarray) -> np.ndarray:
        mean, share = pairs.mean(axis=0), len(pairs) / self.protocol.folds
        return np.where(mean > 0, mean * share, mean / share)
