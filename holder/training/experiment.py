"""A run, from top to bottom: its data, then for each fit a model that is trained and scored, then its record."""

import math
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from typing import Any

import torch
from torch import Tensor, nn

from holder.config.compose import from_dict
from holder.config.identity import settings_of
from holder.config.schema import Config
from holder.data.dataset import GraphDataset
from holder.kernels.allocator import keep_freed_memory
from holder.runs.checkpoints import load_progress
from holder.runs.fits import FitPlan, fits_of, within_budget
from holder.runs.folder import RunFolder
from holder.runs.records import Record
from holder.support.errors import HolderError
from holder.support.files import locked
from holder.support.workers import SendProgress, ignore
from holder.training.batches import limited
from holder.training.build.data_spec import DataSpec
from holder.training.build.datasets import LoadedData, load_data, parts_of
from holder.training.build.models import build_model, make_data_spec
from holder.training.build.node_tasks import check_graph_fits, check_node_settings
from holder.training.build.optimizers import make_loss, make_optimizer
from holder.training.build.seen import check_groups, unseen_parts
from holder.training.build.starting import Start
from holder.training.build.user_models import notes_on_unread
from holder.training.callbacks import check_monitors, user_callbacks
from holder.training.cores import sharing_cores
from holder.training.devices import choose_accelerator, use_own_gpu
from holder.training.distributed.launch import in_ranks, in_workers
from holder.training.distributed.ranks import Ranks, find_launch, joined
from holder.training.fit import Fit
from holder.training.logging.running_score import RunningScore
from holder.training.logging.tensorboard import charted
from holder.training.logging.tracking import tracked
from holder.training.randomness import RandomState, derived_seed
from holder.training.results.fit_record import record_fit
from holder.training.results.run_record import record_run
from holder.training.trainer import train

# Shows a run while its fits train. It takes the config, the folder, the dataset and notes, and yields where to report.
Watch = Callable[[Config, RunFolder, GraphDataset, list[str]], AbstractContextManager[SendProgress]]


def run_experiment(
    config: Config,
    *,
    only: Sequence[str] | None = None,
    report: SendProgress = ignore,
    data: LoadedData | None = None,
    watch: Watch | None = None,
) -> Record | None:
    """Run what is left of the experiment, or `only` these fits, and return its result once every fit has ended.

    `report` is given each fit's progress. `data` stands in for the config's dataset, and then all runs in this process.
    Under torchrun or srun, every rank calls this and gets the result.
    """
    if data is not None and (config.jobs > 1 or config.trainer.has_ranks):
        raise HolderError("Graphs in memory train in one process. Leave out jobs and trainer.devices, or use a file.")
    if data is not None or (launch := find_launch(config)) is None:
        return _run(config, only, report, data, watch, None)
    config = launch.applied_to(config)
    with joined(launch, config) as ranks:
        ranks.check_same(settings_of(config), "Give every rank the same settings.")
        if not ranks.is_first:
            return _follow(ranks)
        result = _run(config, only, report, None, watch, ranks)
        ranks.from_first({"result": result})
        return result


def _run(
    config: Config,
    only: Sequence[str] | None,
    report: SendProgress,
    data: LoadedData | None,
    watch: Watch | None,
    ranks: Ranks | None,
) -> Record | None:
    with tempfile.TemporaryDirectory() if config.trainer.fast_dev_run else nullcontext(config.run_dir) as run_dir:
        folder = RunFolder.of(replace(config, run_dir=run_dir))
        config = replace(config, run_dir=str(folder.path))
        data = data or load_data(config, folder.skipped)
        fits = [fit for name, fit in fits_of(config).items() if name in (only or [name])]
        is_new = folder.grows_to(config) or folder.result() is None
        notes = [*data.dataset.notes, *(_check_setup(config, data, fits) if is_new else [])]
        notes += folder.begin(config, data.hash)
        with (
            folder.released_on_failure() if only is None else nullcontext(),
            watch(config, folder, data.dataset, notes) if watch else nullcontext(report) as report,
        ):
            left = [fit for fit in fits if not folder.is_done(fit.name)]
            return _run_fits(config, folder, data, left, notes, report, ranks)


def new_fit(run: Config, plan: FitPlan, dataset: GraphDataset, saved: dict[str, Any] | None = None) -> Fit:
    """The fit before its first epoch, or as it was `saved`."""
    config = within_budget(plan.config(run), len(dataset))
    seed, parts = derived_seed(config.seed, plan.fold), _parts(config, dataset, plan.fold)
    data_spec, model = _fresh_model(config, dataset, parts["train"], seed)
    return Fit(config, data_spec, model, dataset.store, parts, seed, saved, dataset.redraw)


def train_fit(run: Config, folder: RunFolder, plan: FitPlan, data: LoadedData, report: SendProgress) -> None:
    """One fit, from its start or its last checkpoint to its fit.json. Test graphs are read only after training."""
    use_own_gpu(run.trainer)
    directory = folder.fit_dir(plan.name)
    fit = new_fit(run, plan, data.dataset, load_progress(directory))
    _check_memory(fit)
    if fit.device.type == "cpu" and run.dataset.source != "memory":  # holder.fit runs in the user's own process
        keep_freed_memory()
    report({"fit": plan.name, "epochs": len(fit.history)})
    metrics = (folder.path if len(fits_of(run)) == 1 else directory) / "metrics.csv"
    with sharing_cores():
        if fit.is_finished or train(fit, directory, metrics, report):  # only the first rank goes on
            record_fit(directory, fit, data)
            report({"fit": plan.name, "epochs": fit.config.trainer.max_epochs})


def _run_fits(
    config: Config,
    folder: RunFolder,
    data: LoadedData,
    fits: list[FitPlan],
    notes: list[str],
    report: SendProgress,
    ranks: Ranks | None,
) -> Record | None:
    """Train `fits` here or in workers. Whoever ends the run's last fit writes its result."""
    if not fits and config.logger.name != "wandb":
        return record_run(config, folder, data, notes)
    score = _running_score(config, data.dataset) if config.logger.name == "wandb" else None
    with (
        tracked(config.logger, folder.path.name, asdict(config), folder.path, score) as tracker,
        charted(config.logger, folder) as chart,
    ):

        def log_and_report(message: dict[str, Any]) -> None:
            report(message)
            if "row" in message:
                tracker.log(message["fit"], message["row"])
                chart(message["fit"], message["row"])

        if config.jobs > 1 and len(fits) > 1:
            in_workers(config, folder, fits, log_and_report)
        else:
            for fit in fits:
                _run_fit(config, folder, fit, data, log_and_report, ranks)
        result = record_run(config, folder, data, notes)
        if result is not None:
            tracker.finish(result, {name: folder.summary(name)["history"] for name in fits_of(config)})
    return result


def _running_score(run: Config, dataset: GraphDataset) -> RunningScore:
    config = next(iter(fits_of(run).values())).config(run)
    data_spec = make_data_spec(config, dataset, parts_of(config, dataset, 0)["train"])
    return RunningScore(run, data_spec.task.metric, by_loss=data_spec.mixes_units)


def _run_fit(
    config: Config, folder: RunFolder, fit: FitPlan, data: LoadedData, report: SendProgress, ranks: Ranks | None = None
) -> None:
    with locked(folder.path / "locks" / f"{fit.name}.lock"):
        if folder.is_done(fit.name):
            return
        if ranks is not None:
            ranks.from_first({"config": asdict(config), "fit": fit.name})
            _train_as_rank(config, fit, data, report, ranks)
        elif config.trainer.has_ranks:
            in_ranks(config, folder, fit, report)
        else:
            train_fit(config, folder, fit, data, report)


def _follow(ranks: Ranks) -> Record | None:
    """Train each fit that rank 0 names, until it sends the result."""
    data = None
    while "fit" in (message := ranks.from_first()):
        config = from_dict(message["config"])
        data = data or load_data(config)
        _train_as_rank(config, fits_of(config)[message["fit"]], data, ignore, ranks)
    result: Record | None = message["result"]
    return result


def _train_as_rank(config: Config, fit: FitPlan, data: LoadedData, report: SendProgress, ranks: Ranks) -> None:
    folder = RunFolder(str(config.run_dir))
    checkpoints = {path.name: path.stat().st_size for path in folder.fit_dir(fit.name).glob("*.ckpt")}
    ranks.check_same(
        {"their data": data.hash, "the checkpoints that they see": checkpoints},
        "Put run_dir and the data on a file system that all nodes share.",
    )
    train_fit(config, folder, fit, data, report)


def fit_job(config: dict[str, Any], name: str, as_rank: bool, report: SendProgress) -> None:
    """A worker's job: one fit of a run that has begun."""
    run = from_dict(config)
    folder, data = RunFolder(str(run.run_dir)), load_data(run)
    folder.begin(run, data.hash)  # refuses data or code that were edited since
    (train_fit if as_rank else _run_fit)(run, folder, fits_of(run)[name], data, report)


def _parts(config: Config, dataset: GraphDataset, fold: int) -> dict[str, Tensor]:
    parts = unseen_parts(config, dataset, fold)
    limits = {"train": None, "val": config.trainer.limit_val_batches, "test": config.trainer.limit_test_batches}
    if dataset.task.on_nodes:
        for name, rows in parts.items():
            graphs = dataset.store.graphs_of(rows)
            parts = parts | {name: rows[torch.isin(graphs, limited(graphs.unique(), config.batch_size, limits[name]))]}
        return parts
    return {name: limited(graphs, config.batch_size, limits[name]) for name, graphs in parts.items()}


def _fresh_model(config: Config, dataset: GraphDataset, train: Tensor | None, seed: int) -> tuple[DataSpec, nn.Module]:
    """The model before training: with seeded weights, or with those of `init_from`."""
    data_spec = make_data_spec(config, dataset, train)
    start = Start.of(config) if config.init_from else None
    data_spec = start.adjust(data_spec) if start else data_spec
    with RandomState(seed).in_use():
        model = build_model(config, data_spec if config.dataset.mask_unseen else data_spec.unmasked())
    if start:
        start.load_into(model, data_spec)
    return data_spec, model


def _check_setup(run: Config, data: LoadedData, fits: list[FitPlan]) -> list[str]:
    """Build all that a fit needs, so that a bad setting is refused before the folder is made. Gives notes to show."""
    config, dataset = fits[0].config(run), data.dataset
    choose_accelerator(config.trainer)
    if start := config.init_from and Start.of(config):
        start.check_reads(data.inputs)
    if dataset.task.on_nodes:
        for fit in {fit.candidate: fit for fit in fits}.values():
            check_node_settings(candidate := fit.config(run))
            data_spec, model = _fresh_model(candidate, dataset, None, config.seed)
            check_graph_fits(candidate, dataset, model, data_spec.width)
    check_groups(config, dataset)
    for fold in {fit.fold for fit in fits}:
        unseen_parts(config, dataset, fold)
    data_spec, model = _fresh_model(config, dataset, None, config.seed)
    make_optimizer(config, model)
    make_loss(config)
    check_monitors(user_callbacks(config), config, data_spec.task.metric)

    notes = [start.describe(data_spec)] if start else []
    if len(dataset.folds) > 1 and config.protocol.name == "holdout":
        notes.append(f"This is the first of {len(dataset.folds)} given splits. protocol=masks trains on each.")
    if (shorter := within_budget(config, len(dataset))) is not config:
        epochs, patience = shorter.trainer.max_epochs, shorter.protocol.patience
        waits = f", and a patience of {patience}" if patience != config.protocol.patience else ""
        notes.append(f"A dataset of this size gets {epochs} epochs{waits}. Set trainer.max_epochs for more or fewer.")
    return notes + notes_on_unread(config, model, dataset.edge_features is not None)


def _check_memory(fit: Fit) -> None:
    """Networks that keep a state for every pair of nodes refuse a batch that cannot fit."""
    backbone, trainer = getattr(fit.model, "backbone", None), fit.config.trainer
    if backbone is not None and hasattr(backbone, "check_memory") and not fit.data_spec.task.on_nodes:
        graphs = min(fit.config.batch_size, len(fit.parts["train"])) * (2 if fit.data_spec.task.level == "pair" else 1)
        on_a_rank = math.ceil(graphs / (trainer.device_count * trainer.num_nodes))
        backbone.check_memory(on_a_rank, fit.data_spec.max_nodes, device=fit.device)
