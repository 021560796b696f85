"""The result of a run, from the summaries of its fits."""

from statistics import fmean
from typing import Any

import numpy as np

from holder.config.schema import Config
from holder.runs.curves import Histories, plot_curves, write_metrics
from holder.runs.fits import fits_of
from holder.runs.folder import RunFolder
from holder.runs.protocols import Summaries, protocol_of
from holder.runs.records import FORMAT, Record, origin_of
from holder.runs.search import Search, draw_search, write_search
from holder.support.files import locked, write_json
from holder.training.build.datasets import LoadedData
from holder.training.build.seen import describe_splits
from holder.training.results.held_out import report_held_out


def record_run(config: Config, folder: RunFolder, data: LoadedData, notes: list[str]) -> Record | None:
    """The run's result, which is written now if every fit has ended and it is not there yet."""
    with locked(folder.path / "locks" / "folder"):
        if folder.result() is None and all(map(folder.is_done, fits_of(config))):
            _write_result(config, folder, data, notes)
        return folder.result()


def select(config: Config, summaries: Summaries) -> dict[str, Any]:
    """The chosen `fits` and their `epochs`, and for each fold its score in `scores`; `validation` is a mean."""
    protocol, fits = protocol_of(config), fits_of(config).values()
    choice = protocol.choose([[fit.name for fit in fits if fit.fold == k] for k in range(protocol.folds)], summaries)
    return {
        "metric": summaries[choice.fits[0]]["metric"],
        "mean": float(np.mean(choice.scores)),
        "std": float(np.std(choice.scores)),
        "protocol": config.protocol.name,
        "scores": choice.scores,
        "validation": float(np.mean(choice.validation)),
        "fits": choice.fits,
        "epochs": choice.epochs,
    }


def _write_result(config: Config, folder: RunFolder, data: LoadedData, notes: list[str]) -> None:
    summaries = {name: folder.summary(name) for name in fits_of(config)}
    histories = {name: summary["history"] for name, summary in summaries.items()}
    chosen, identity = select(config, summaries), folder.identity()
    first, kept = summaries[chosen["fits"][0]], {name: histories[name] for name in chosen["fits"]}
    timed = [row for history in kept.values() for row in history[1:] or history]  # a first epoch loads the kernels
    result = {
        "format": FORMAT,
        "kind": "train",
        "model": config.model.name,
        "dataset": data.dataset.name,
        **chosen,
        **report_held_out(config, folder, data, chosen["fits"]),
        **describe_splits(config, data.dataset),
        **{key: first[key] for key in ("parameters", "width", "backend")},
        "seconds_per_epoch": round(fmean(row["seconds"] for row in timed), 5),
        "seconds": round(sum(row["seconds"] for history in histories.values() for row in history), 3),
        "recipe": config.recipe,
        "scale": "; ".join(filter(None, [config.scale, *_departures(config, identity, histories)])) or None,
        "notes": [note.replace(f"{folder.path}/", "") for note in notes],  # records travel between machines
        "reads_edge_features": first.get("reads_edge_features"),
        "seed": config.seed,
        **{key: identity[key] for key in ("settings", "sources", "data_hash")},
        **{key: first[key] for key in ("versions", "threads")},
        **origin_of(*summaries.values()),
        "curves": {
            "train_loss": _mean_curve(kept, "train_loss"),
            "validation": _mean_curve(kept, f"val_{chosen['metric']}"),
        },
    }
    write_metrics(folder.path / "metrics.csv", histories)
    title = f"{config.model.name} on {data.dataset.name}"
    plot_curves(folder.path / "curves", kept, chosen["metric"], title)
    if config.protocol.candidates:
        result |= {"search": _validation_by_candidate(config, summaries), "chosen_by_loss": first.get("chosen_by_loss")}
        searches = [Search(config.model.name, data.dataset.name, [result])]
        write_search(folder.path, title, searches)
        draw_search(folder.path / "search", title, searches)
    write_json(folder.path / "result.json", result)


def _validation_by_candidate(config: Config, summaries: Summaries) -> list[list[float]]:
    """Each candidate's validation score in each fold, as the protocol would take it if there were no other."""
    protocol, fits = protocol_of(config), fits_of(config).values()
    groups = ([[fit.name] for fit in fits if fit.candidate == k] for k in range(len(config.protocol.candidates)))
    return [protocol.choose(names, summaries).validation for names in groups]


def _mean_curve(histories: Histories, key: str) -> list[float]:
    """Over the epochs that every fit reached."""
    return [float(f"{fmean(row[key] for row in rows):.5g}") for rows in zip(*histories.values(), strict=False)]


def _departures(config: Config, identity: Record, histories: dict[str, list[dict[str, float]]]) -> list[str]:
    """How training differed from a run of these settings that nothing cut short or added to."""
    found = []
    if (limit := config.trainer.max_time) is not None:
        cut = [len(rows) for rows in histories.values() if sum(row["seconds"] for row in rows) >= limit]
        if cut and min(cut) < config.trainer.max_epochs:
            found.append(f"stopped by trainer.max_time after {min(cut)} epochs")
    if (earlier := identity.get("extended_from")) and config.schedule.name == "cosine":
        found.append(f"extended from {', '.join(map(str, earlier))} epochs, so its rate fell and rose again")
    return found
