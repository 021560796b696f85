"""The pairs that a trained model keeps close although their labels differ, and whether its errors lie there."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import mannwhitneyu

from holder.stability.ceiling import Labels

CLOSE = 5  # percent: a close pair is among this share of the closest, going by the random pairs
DIFFERENT = 0.5  # standard deviations by which two quantities must differ
_WORST = 10


@dataclass(frozen=True)
class Conflict:
    """Two graphs, by their places, on the target on which their labels differ most."""

    first: int
    second: int
    tmd: float  # 0 if no model of this depth and these inputs could separate them
    distance: float
    target: int
    labels: tuple[float, float]
    predictions: tuple[float, float] | None


@dataclass(frozen=True)
class Errors:
    """The mean error of the graphs of one split that are in a conflict, and of the others."""

    split: str
    inside: int  # graphs in a conflict
    outside: int
    inside_error: float | None
    outside_error: float | None
    share: float | None  # of the split's summed error that lies on the graphs in a conflict
    p_value: float | None  # Mann-Whitney, one-sided, for larger errors inside


@dataclass(frozen=True)
class Conflicts:
    """A conflict is a graph and its nearest embedding, if the two are close and their labels differ."""

    count: int
    unavoidable: int  # those with a TMD of 0
    worst: list[Conflict]  # of positive TMD first, by the labels' difference over the embeddings' distance
    metric: str  # "absolute error", the same in standard deviations if there are several targets, or "error rate"
    errors: list[Errors]  # empty without predictions

    def __str__(self) -> str:
        text = f"{self.count:,} pairs are kept close although their labels differ"
        text += f", {self.unavoidable:,} of them with a TMD of 0." if self.unavoidable else "."
        # Held-out graphs say more than those that the model has learned, so the last split with an answer decides.
        last = next((errors for errors in reversed(self.errors) if errors.p_value is not None), None)
        if last is None or last.p_value is None:
            return text
        finding = "larger" if last.p_value < 0.05 else "not clearly larger"
        return (
            f"{text} On {last.split} graphs, errors are {finding} there: the {self.metric} is {last.inside_error:.3g} "
            f"on the {last.inside:,} in such a pair, and {last.outside_error:.3g} on the other {last.outside:,}."
        )


def find_conflicts(
    pairs: np.ndarray,
    random: np.ndarray,
    tmd: np.ndarray,
    distances: np.ndarray,
    noise: np.ndarray,
    labels: Labels,
    predictions: np.ndarray | None,
    splits: Mapping[str, np.ndarray],
) -> Conflicts:
    """`pairs` [P, 2] must hold each graph's nearest embedding. The next four arrays have an entry for each pair."""
    nearest = np.full(len(labels.values), np.inf)
    np.minimum.at(nearest, pairs, distances[:, None])
    close = distances <= noise + np.minimum(nearest[pairs].max(axis=1), np.percentile(distances[random], CLOSE))
    candidates = np.flatnonzero(close)
    gaps = np.nan_to_num(labels.differences(*labels.values[pairs[candidates].T]))
    differ = gaps.max(axis=1) > DIFFERENT
    found, gaps = candidates[differ], gaps[differ]
    steepness = gaps.max(axis=1) / np.maximum(distances[found], noise[found]).clip(np.finfo(np.float32).tiny)

    worst = []
    for place in np.lexsort((-steepness, tmd[found] == 0))[:_WORST]:
        index, target = found[place], int(gaps[place].argmax())
        first, second = pairs[index].tolist()
        given = float(labels.values[first, target]), float(labels.values[second, target])
        said = None if predictions is None else (float(predictions[first, target]), float(predictions[second, target]))
        worst.append(Conflict(first, second, float(tmd[index]), float(distances[index]), target, given, said))

    metric, errors = "error rate", []
    if labels.regression:
        metric = "absolute error" if labels.values.shape[1] == 1 else "absolute error in standard deviations"
    if predictions is not None:
        in_units = labels.regression and labels.values.shape[1] == 1
        each = np.abs(predictions - labels.values) if in_units else labels.differences(predictions, labels.values)
        by_graph = np.ma.masked_invalid(each).mean(axis=1).filled(np.nan)
        inside = np.isin(np.arange(len(by_graph)), pairs[found])
        parts = {"all": np.arange(len(by_graph)), **splits}
        errors = [_errors(name, by_graph[members], inside[members]) for name, members in parts.items()]
    return Conflicts(len(found), int((tmd[found] == 0).sum()), worst, metric, errors)


def _errors(split: str, errors: np.ndarray, inside: np.ndarray) -> Errors:
    known = ~np.isnan(errors)
    within, without = errors[known & inside], errors[known & ~inside]
    means = (float(part.mean()) if len(part) else None for part in (within, without))
    share = float(within.sum() / errors[known].sum()) if errors[known].sum() else None
    p_value = None
    if len(within) and len(without):
        p_value = float(np.nan_to_num(mannwhitneyu(within, without, alternative="greater").pvalue, nan=1.0))
    return Errors(split, len(within), len(without), next(means), next(means), share, p_value)
