"""metrics.csv and the plot of its curves."""

from pathlib import Path

from holder.support.files import write_csv

Histories = dict[str, list[dict[str, float]]]  # each fit's rows, one an epoch


def write_metrics(path: Path, histories: Histories) -> None:
    rows = [{"fit": name, **row} for name, history in histories.items() for row in history]
    write_csv(path, list(dict.fromkeys(key for row in rows for key in row)), rows)


def plot_curves(stem: Path, histories: Histories, metric: str, title: str) -> None:
    """Each fit faintly, and their mean over the epochs that all of them reached."""
    import numpy as np

    from holder.support.plots import COLOURS, plain, saved_figure

    panels = {"loss": ["train_loss", "val_loss"], metric: [f"val_{metric}"]}
    if any("distortion" in row for history in histories.values() for row in history):
        panels["distortion"] = ["distortion"]
    with saved_figure(stem, (4.4 * len(panels), 3.4), ["png"]) as figure:
        for axes, (label, keys) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
            for key in keys:
                colour, name = (COLOURS[0], "training") if key == "train_loss" else (COLOURS[1], "validation")
                curves = [[(row["epoch"], row[key]) for row in history if key in row] for history in histories.values()]
                curves = [curve for curve in curves if curve]
                for curve in curves if len(curves) > 1 else []:
                    axes.plot(*np.transpose(curve), color=colour, alpha=0.15, linewidth=0.7)
                mean = np.mean([curve[: min(map(len, curves))] for curve in curves], axis=0)
                axes.plot(*mean.T, color=colour, label=name, marker="o" if len(mean) < 20 else "", markersize=3)
                if label == "loss" and mean[:, 1].max() > 20 * mean[:, 1].min() > 0:
                    axes.set_yscale("log")
            axes.set(xlabel="epoch", ylabel=label)
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.legend()
        figure.suptitle(plain(title))
