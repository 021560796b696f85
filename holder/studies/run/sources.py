"""Making sure that every trial of a study sees the data files and the source code that it was planned with."""

from collections.abc import Sequence

from holder.config.identity import sources_of
from holder.config.user_classes import source_hash
from holder.studies.spec.trials import Trial
from holder.support.errors import HolderError


def check_unchanged(trial: Trial, roots: Sequence[str]) -> None:
    """Call it before a trial, and again before its record is written. `roots` hold the user's modules."""
    now = sources_of(trial.config) if trial.config else {}
    for name, planned in trial.sources.items():
        if (now[name] if name in now else source_hash(name, roots) or "") != planned:
            raise HolderError(
                f"{_describe(trial, name)} has changed since the study began, and a table never mixes two versions. "
                "Restore it and repeat the command to go on, or repeat the command now to run all on the new version."
            )


def _describe(trial: Trial, name: str) -> str:
    if trial.config and name in ("dataset.path", "dataset.test_path"):
        return str(getattr(trial.config.dataset, name.removeprefix("dataset.")))
    return f"The source of {name}"
