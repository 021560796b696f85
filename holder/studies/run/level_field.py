"""Before a study trains: finding out, from its models and data, which cells would read edge features."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

from holder.config.compose import from_dict
from holder.config.schema import Config
from holder.config.user_classes import is_import_path
from holder.studies.compare.edge_features import check_all_read, should_read_edge_features
from holder.studies.run.folder import StudyFolder
from holder.studies.spec.trials import Plan, Trial
from holder.support.workers import Job, Pool, SendProgress


def check_edge_features(folder: StudyFolder, plans: Sequence[Plan], waiting: Collection[Trial], pool: Pool) -> None:
    """Check each dataset of the `waiting` trials. A cell that cannot be built is left for its trial to report."""
    groups: dict[str, dict[str, Config]] = {_data(trial.config): {} for trial in waiting if trial.config}
    for plan in plans:
        trial, config = plan.trials[0], plan.trials[0].config
        if config and not trial.measure and should_read_edge_features(config.recipe, trial.settings):
            groups.get(_data(config), {})[plan.cell.name] = config
    log = str(folder.path / "trials" / "data.txt")
    for cells in groups.values():
        # Every built-in layer reads them.
        if len(cells) > 1 and any(is_import_path(each.model.network or each.model.layer) for each in cells.values()):
            jobs = [Job(f"{__name__}:would_read", {"config": asdict(config)}, log) for config in cells.values()]
            answers = dict(pool.run(jobs))
            check_all_read({name: answers[number] for number, name in enumerate(cells)})


def would_read(config: dict[str, Any], report: SendProgress) -> bool | None:
    """A worker's job."""
    from holder.training.build.datasets import load_data
    from holder.training.build.models import build_model, make_data_spec
    from holder.training.build.user_models import reads_edge_features

    run = from_dict(config)
    data_spec = make_data_spec(run, load_data(run).dataset)
    return reads_edge_features(build_model(run, data_spec), data_spec)


def _data(config: Config) -> str:
    return json.dumps(asdict(config.dataset))
