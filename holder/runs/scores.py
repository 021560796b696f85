"""What the name of a metric says about its values."""

LOWER_IS_BETTER = ("mae", "rmse", "seconds", "ratio", "exponent")
LOWER_ENDINGS = ("_loss", "_error", "_deviance")  # for the metric of a new task


def sign(metric: str) -> int:
    """Multiply a score by this, and larger is better."""
    return -1 if metric in LOWER_IS_BETTER or metric.endswith(LOWER_ENDINGS) else 1


def format_score(metric: str, mean: float, std: float | None = None) -> str:
    if metric == "accuracy":
        return f"{100 * mean:.2f}{'' if std is None else f' ± {100 * std:.2f}'}%"
    return f"{mean:#.4g}" + ("" if std is None else f" ± {std:.2g}")
