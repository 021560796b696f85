"""The metrics of one target. Each is None where its labels leave it undefined.

MAE, RMSE and accuracy are written out: scikit-learn's checks of its input would slow a small run's epochs.
"""

import warnings

import numpy as np

OF_QUANTITIES = ("mae", "rmse", "r2", "spearman")
OF_CLASSES = ("accuracy", "balanced_accuracy", "f1", "mcc")
OF_RANKS = ("auroc", "ap")


def score_quantities(metric: str, predicted: np.ndarray, y: np.ndarray) -> float | None:
    """A constant prediction has a correlation of 0."""
    if metric == "mae":
        return float(np.abs(predicted - y).mean())
    if metric == "rmse":
        return float(np.sqrt(np.square(predicted - y).mean()))
    if _is_constant(y):
        return None
    from scipy.stats import spearmanr
    from sklearn.metrics import r2_score

    if metric == "r2":
        return float(r2_score(y.astype(np.float64), predicted))
    return 0.0 if _is_constant(predicted) else float(spearmanr(y, predicted).statistic)


def score_classes(metric: str, predicted: np.ndarray, y: np.ndarray, classes: int) -> float | None:
    """F1 is that of the second of two classes, and the mean over more."""
    if metric == "accuracy":
        return float((predicted == y).mean())
    if _is_constant(y):
        return None
    from sklearn.metrics import balanced_accuracy_score, f1_score, matthews_corrcoef

    if metric == "f1":
        return float(f1_score(y, predicted, average="binary" if classes == 2 else "macro"))
    if metric == "mcc":
        return float(matthews_corrcoef(y, predicted))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "y_pred contains classes not in y_true")
        return float(balanced_accuracy_score(y, predicted))


def score_ranks(metric: str, scores: np.ndarray, is_positive: np.ndarray) -> float | None:
    if _is_constant(is_positive):
        return None
    from sklearn.metrics import average_precision_score, roc_auc_score

    return float((average_precision_score if metric == "ap" else roc_auc_score)(is_positive, scores))


def _is_constant(values: np.ndarray) -> bool:
    return bool((values == values[0]).all())
