"""Which version of the data files and the source code a trial sees. A cell never mixes two."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from holder.config.identity import ABSENT, FILES, changed_sources, data_files, sources_of
from holder.config.user_classes import source_hash
from holder.studies.spec.trials import Plan, Trial
from holder.support.errors import HolderError


def check_unchanged(trial: Trial, roots: Sequence[str]) -> None:
    """Call it before a trial, and again before its record is written. `roots` hold the user's modules."""
    roots = roots_of(trial, roots)
    now = {name: source_hash(name, roots) or "" for name in trial.sources if name not in FILES}
    now |= sources_of(trial.config) if trial.config else {}
    if changed := changed_sources(trial.config, now, trial.sources, roots):
        path = data_files(trial.config).get(changed[0], f"The source of {changed[0]}")
        raise HolderError(
            f"{path} has changed since the study began, and a table never mixes two versions. "
            "Restore it and repeat the command to go on, or repeat the command now to run all on the new version."
        )


def as_last_run(plan: Plan, sources: Mapping[str, str], roots: Sequence[str]) -> Plan:
    """The cell under the `sources` of its last run. It is stale if one has changed; an absent file has not."""
    first = plan.trials[0]
    files = {key: path.name for key, path in data_files(first.config).items()}
    changed = changed_sources(first.config, first.sources, sources, roots_of(first, roots))
    stale = [stale_mark(files.get(name, name)) for name in changed if ABSENT not in first.sources.get(name, "")]
    return Plan(plan.cell, [replace(trial, sources=dict(sources)) for trial in plan.trials], [*plan.cuts, *stale])


def stale_mark(name: str) -> str:
    return f"stale, made with another version of {name}"


def roots_of(trial: Trial, roots: Sequence[str]) -> list[str]:
    return [*(trial.config.python_path if trial.config else []), *roots]
