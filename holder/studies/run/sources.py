"""Making sure that every trial of a study sees the data files and the source code that it was planned with."""

from collections.abc import Sequence

from holder.config.identity import FILES, sources_of
from holder.config.user_classes import is_unchanged
from holder.studies.spec.trials import Trial
from holder.support.errors import HolderError


def check_unchanged(trial: Trial, roots: Sequence[str]) -> None:
    """Call it before a trial, and again before its record is written. `roots` hold the user's modules."""
    now = sources_of(trial.config) if trial.config else {}
    own_roots = [*trial.config.python_path, *roots] if trial.config else roots
    for name, planned in trial.sources.items():
        if now.get(name) != planned and (name in FILES or not is_unchanged(name, own_roots, planned)):
            raise HolderError(
                f"{_describe(trial, name)} has changed since the study began, and a table never mixes two versions. "
                "Restore it and repeat the command to go on, or repeat the command now to run all on the new version."
            )


def _describe(trial: Trial, name: str) -> str:
    if trial.config and name in ("dataset.path", "dataset.test_path"):
        return str(getattr(trial.config.dataset, name.removeprefix("dataset.")))
    return f"The source of {name}"
