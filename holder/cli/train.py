"""holder train"""

import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, echo

from holder.support.errors import check_choice

if TYPE_CHECKING:
    from holder.config.schema import Config


def train(
    overrides: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]…", help="model=sortmpnn dataset=mutag")
    ] = None,
    multirun: Annotated[bool, Option("--multirun", "-m", help="Run every choice of KEY=A,B through Hydra.")] = False,
    config_dir: Annotated[list[Path] | None, Option("--config-dir", "-cd", help="Your own config groups.")] = None,
    cfg: Annotated[str | None, Option("--cfg", "-c", metavar="job", help="Print the settings, and stop.")] = None,
    resolve: Annotated[bool, Option("--resolve", hidden=True)] = False,  # Hydra's flag; we always resolve
) -> None:
    """Run one experiment. With no arguments: SortMPNN on ε-trees. The same command resumes an interrupted run.

    Groups: model, dataset, aggregation, blank_method, combine, recipe, protocol, trainer, logger. Common keys:
    model.width, model.depth, optimizer.lr, batch_size, trainer.max_epochs, seed, jobs, run_dir.
    """
    from holder.config.compose import compose

    overrides = overrides or []
    if os.environ.get("WANDB_SWEEP_ID"):  # an agent waits for the result; a logger in the overrides still wins
        overrides = ["logger=wandb", *overrides]
    if multirun and cfg is None:
        _multirun(overrides, config_dir or [])
        return
    config = compose(overrides, config_dir or [])
    if cfg is not None:
        from holder.config.locations import as_yaml

        check_choice("--cfg", cfg, ["job"])
        echo(as_yaml(asdict(config)))
        return
    from holder.runs.migrations import as_begun

    train_and_show(as_begun(config, overrides), overrides)


def train_and_show(config: "Config", overrides: Sequence[str]) -> dict[str, Any]:
    from holder.runs.folder import RunFolder
    from holder.support.resources import limit_threads

    limit_threads()
    if config.dataset.is_pyg:
        from holder.training.build.node_tasks import with_own_folds

        config = with_own_folds(config, overrides)
    if not config.trainer.fast_dev_run:
        RunFolder.of(config)  # a wrong folder is refused before torch is loaded
    from holder.training.experiment import run_experiment
    from holder.training.logging.console import watch

    result = run_experiment(config, watch=watch)
    assert result is not None
    return result


def _multirun(overrides: list[str], config_dirs: list[Path]) -> None:
    import hydra
    from hydra.errors import HydraException
    from omegaconf.errors import OmegaConfBaseException

    from holder.config.compose import explain, hydra_arguments
    from holder.config.groups import with_experiments
    from holder.config.locations import CONFIGS, user_folders

    folders = with_experiments(overrides, user_folders(config_dirs))
    os.environ["HYDRA_FULL_ERROR"] = "1"  # makes Hydra raise errors instead of printing their tracebacks
    os.environ["HOLDER_CONFIGS"] = os.pathsep.join(map(str, folders))
    sys.argv = [sys.argv[0], "--multirun", *hydra_arguments(overrides, folders, multirun=True)]
    try:
        hydra.main(str(CONFIGS), "train", version_base="1.3")(_run_one)()
    except (HydraException, OmegaConfBaseException) as error:
        raise explain(error) from None


def _run_one(composed: Any) -> float:
    """One job of a multirun. It returns the validation score, which Hydra's sweepers can optimise."""
    from hydra.core.hydra_config import HydraConfig
    from omegaconf import OmegaConf

    from holder.config.compose import finish
    from holder.config.identity import folder_in, sources_of
    from holder.config.locations import user_folders
    from holder.runs.migrations import as_begun

    overrides = HydraConfig.get().overrides.task
    config = finish(composed, user_folders(), overrides)
    if config.run_dir is None or OmegaConf.is_interpolation(composed, "run_dir"):
        config = as_begun(config, overrides)
    else:
        parent, config.run_dir = Path(config.run_dir), None
        config = as_begun(config, overrides, parent)
        config.run_dir = str(folder_in(parent, config, sources_of(config)))
    return float(train_and_show(config, overrides)["validation"])
