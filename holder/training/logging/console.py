"""A run as its user watches it: an opening line, a progress bar, and a closing table."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from rich.table import Table
from rich.text import Text

from holder.config.identity import describe_changes
from holder.config.schema import Config
from holder.config.study.published import nearest_published
from holder.data.dataset import GraphDataset
from holder.runs.fits import fits_of, within_budget
from holder.runs.folder import RunFolder
from holder.runs.protocols import protocol_of
from holder.runs.records import Record, code_hash, describe_constant_fits, describe_overlap, describe_protocol
from holder.runs.scores import format_score
from holder.support.console import progress_bar, say, stderr, stdout
from holder.support.workers import SendProgress, ignore
from holder.training.logging.tracking import announce

LINE_SECONDS = 30  # between progress lines, where there is no terminal to draw a bar on


@contextmanager
def watch(config: Config, folder: RunFolder, dataset: GraphDataset, notes: list[str]) -> Iterator[SendProgress]:
    shown = within_budget(config, len(dataset))
    count = len(dataset.store.x if dataset.task.on_nodes else dataset)
    say(f"{config.model.name} on {dataset.name} ({count:,} {dataset.task.level}s), in {folder.path}")
    if config.recipe or not config.dataset.is_own:
        say(f"Recipe: {config.recipe or 'none for this model on these data, so it runs on the defaults'}")
    for note in notes:
        say(note)
    if folder.result() is not None:
        say("This run has already ended.")
    elif any(folder.path.glob("fits/*/last.ckpt")):
        say("Resuming from the last checkpoint.")
    announce(config.logger, folder.path)
    with _progress(shown, folder) if config.trainer.enable_progress_bar else nullcontext(ignore) as report:
        yield report
    if (result := folder.result()) is not None:
        stdout.print(closing_table(shown, result))


def closing_table(config: Config, result: Record) -> Table:
    metric, folds = result["metric"], len(result["scores"])
    rows = {metric: format_score(metric, result["mean"], result["std"] if folds > 1 else None)}
    rows |= {f"{metric} of {name}": format_score(metric, value) for name, value in result.get("by_target", {}).items()}
    if (cell := nearest_published(config)) and cell.changes:
        rows[f"differs from {cell.table}"] = ", ".join(describe_changes(cell.changes))
    elif cell:
        rows["published"] = f"{format_score(metric, cell.score.mean, cell.score.std)} ({cell.table})"
    if "trivial" in result:
        rows["trivial baseline"] = f"{format_score(metric, result['trivial']['score'])} ({result['trivial']['rule']})"
    if constant := result.get("constant_fits"):
        rows["warning"] = f"{', '.join(constant)} gave {describe_constant_fits(result)}"
    if others := result.get("other_metrics"):
        label = "other metrics" if protocol_of(config).keeps_best_epoch else "other metrics, at the last epoch"
        rows[label] = ", ".join(f"{name} {format_score(name, mean)}" for name, mean in others.items())
    rows["protocol"] = describe_protocol(result) + (f"; {folds} folds" if folds > 1 else "")
    if overlap := describe_overlap([result]):
        rows["overlap"] = " ".join(overlap)
    limits = [f"limit_{part}_batches" for part in ("train", "val", "test")]
    if cuts := [*filter(None, [result["scale"]]), *(key for key in limits if getattr(config.trainer, key) is not None)]:
        rows["not full scale"] = ", ".join(cuts)
    if protocol_of(config).scored != "val":
        rows["validation"] = format_score(metric, result["validation"])
    rows["epoch"] = ", ".join(map(str, dict.fromkeys(result["epochs"]))) + f" of {config.trainer.max_epochs}"
    if candidates := config.protocol.candidates:
        for name in result["fits"]:
            number = fits_of(config)[name].candidate or 0
            rows[f"chosen: candidate {number}"] = " ".join(f"{k}={v}" for k, v in candidates[number].items())
    budget = f" (width {result['width']}, the largest within {config.model.budget or 0:,})"
    rows["parameters"] = f"{result['parameters']:,}" + (budget if config.model.budget else "")
    rows["seconds an epoch"] = f"{result['seconds_per_epoch']:.3g} on {result['device']}"
    rows["backend"] = result["backend"]
    if result["code"] != code_hash():
        rows["note"] = "made by other holder code; use a new run_dir to run it again"
    table = Table(title=Text(f"{result['model']} on {result['dataset']}"), title_justify="left", show_header=False)
    for label, value in rows.items():
        table.add_row(Text(label), Text(value))
    return table


@contextmanager
def _progress(config: Config, folder: RunFolder) -> Iterator[SendProgress]:
    epochs = config.trainer.max_epochs
    done = {name: float(epochs * folder.is_done(name)) for name in fits_of(config)}
    printed = time.monotonic()
    with progress_bar() as bar:
        task = bar.add_task("Epochs", total=epochs * len(done), completed=int(sum(done.values())))

        def report(message: dict[str, Any]) -> None:
            nonlocal printed
            done[message["fit"]] = message["epochs"]
            bar.update(task, completed=sum(done.values()))
            if row := message.get("row"):
                scores = "  ".join(
                    f"{key} {value:.4f}" for key, value in row.items() if key.startswith(("train", "val"))
                )
                bar.update(task, description=f"{message['fit']}  {scores}")
                if not stderr.is_terminal and time.monotonic() - printed > LINE_SECONDS:
                    printed, left = time.monotonic(), bar.tasks[0].time_remaining
                    ending = f"  about {left / 60:.0f} min left" if left else ""
                    say(f"{message['fit']} epoch {row['epoch']}/{epochs}  {scores}{ending}")

        yield report
