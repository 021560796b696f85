"""The learning curves of all models in one figure."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from holder.studies.compare.entries import Entry
from holder.support.plots import panels_by_data, plain


def draw_curves(stem: Path, title: str, entries: Sequence[Entry]) -> None:
    """For each dataset, the mean over folds and seeds at the epochs that all of them reached."""
    entries = [entry for entry in entries if not entry.same_as]
    if not all("curves" in record for entry in entries for record in entry.records):  # an earlier release's
        return
    with panels_by_data(stem, title, [(e.row, e.column, e.records[0]) for e in entries], 2) as placed:
        for entry, (panels, style) in zip(entries, placed, strict=True):
            for panel, key in zip(panels, ("train_loss", "validation"), strict=True):
                curves = [record["curves"][key] for record in entry.records]
                mean = np.mean([curve[: min(map(len, curves))] for curve in curves], axis=0)
                panel.plot(range(1, len(mean) + 1), mean, **style, markevery=max(1, len(mean) // 6))
                panel.xaxis.get_major_locator().set_params(integer=True, nbins=5)
                panel.set_xlabel("epoch")
            panels[0].set_ylabel(plain(f"{entry.records[0]['dataset']}\ntraining loss"))
            panels[1].set_ylabel(plain(f"validation {entry.metric}"))
