"""From the summaries of a run's fits to its score. Every choice here reads validation scores alone."""

from typing import Any

import numpy as np

from holder.config.schema import Config
from holder.runs.fits import Fit, fits_of
from holder.runs.records import sign

Summaries = dict[str, dict[str, Any]]  # the fit.json of each fit


def select(config: Config, summaries: Summaries) -> dict[str, Any]:
    """The chosen `fits` and their `epochs`, and for each fold its score in `scores`; `validation` is a mean."""
    fits = list(fits_of(config).values())
    metric = summaries[fits[0].name]["metric"]
    choose = _across_folds if config.protocol.name == "xu" else _in_each_fold
    names, epochs, validation, scores = choose(fits, summaries, metric)
    return {
        "metric": metric,
        "mean": float(np.mean(scores)),
        "std": float(np.std(scores)),
        "protocol": config.protocol.name,
        "scores": scores,
        "validation": float(np.mean(validation)),
        "fits": names,
        "epochs": epochs,
    }


Choice = tuple[list[str], list[int], list[float], list[float]]


def _across_folds(fits: list[Fit], summaries: Summaries, metric: str) -> Choice:
    """Xu et al.: the first epoch, of the first candidate, at which the folds' mean validation score is best."""
    candidates = dict.fromkeys(fit.candidate for fit in fits)
    groups = [[fit.name for fit in fits if fit.candidate == candidate] for candidate in candidates]
    key = f"val_{metric}"
    curves, judged = (
        np.array([[[row[column] for row in summaries[name]["history"]] for name in group] for group in groups])
        for column in (key, "val_loss" if _by_loss(summaries) else key)
    )
    means = (sign(metric) * judged.mean(axis=1)).round(12)  # equal means must not differ by the order of a sum
    group, epoch = np.unravel_index(means.argmax(), means.shape)
    scores = curves[group, :, epoch].tolist()
    return groups[group], [int(epoch) + 1] * len(scores), scores, scores


def _in_each_fold(fits: list[Fit], summaries: Summaries, metric: str) -> Choice:
    def merit(name: str) -> float:
        summary = summaries[name]
        if _by_loss(summaries):
            return -float(summary["history"][summary["epoch"] - 1]["val_loss"])
        return sign(metric) * float(summary["scores"]["val"])

    folds = dict.fromkeys(fit.fold for fit in fits)
    names = [max((fit.name for fit in fits if fit.fold == fold), key=merit) for fold in folds]
    validation, test = ([summaries[name]["scores"][part] for name in names] for part in ("val", "test"))
    return names, [summaries[name]["epoch"] for name in names], validation, test


def _by_loss(summaries: Summaries) -> bool:
    return any(summary.get("chosen_by_loss") for summary in summaries.values())
