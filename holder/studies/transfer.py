"""Moving a study's results between folders. A shorter run never takes the place of a fuller one."""

from pathlib import Path
from typing import Any, NamedTuple

from holder.config.study.file import Study
from holder.studies.reproduction import Reproduction
from holder.studies.run.folder import StudyFolder
from holder.support.console import say
from holder.support.errors import HolderError


class _Filled(NamedTuple):
    """A cell that has records."""

    choice: dict[str, Any]  # as study.json holds it
    keys: list[str]
    cuts: list[str]

    @property
    def fullness(self) -> tuple[bool, int, int]:
        return not self.choice.get("quick"), -len(self.cuts), len(self.keys)


def merge(study: Study, out: Path, source: Path) -> None:
    """Add the records of `source`. Where the two folders ran a cell differently, the table shows the fuller run."""
    folder = StudyFolder(out)
    say(f"{folder.take(study.name, StudyFolder(source))} new records from {source}")
    ours, theirs = (_filled(Reproduction(study, path, as_before=True)) for path in (out, source))
    fuller = {name: cell for name, cell in theirs.items() if name not in ours or cell.fullness > ours[name].fullness}
    folder.remember(study.name, {name: cell.choice for name, cell in fuller.items()})
    if unused := [name for name, cell in theirs.items() if name not in fuller and cell.cuts != ours[name].cuts]:
        say(f"Cells that keep this folder's run, which is at least as full: {len(unused)}, such as {unused[0]}.")


def export(reproduction: Reproduction, target: Path) -> Reproduction:
    """Copy the records of this table, and nothing else, into `target`."""
    study, folder = reproduction.study, StudyFolder(target)
    ours, theirs = _filled(reproduction), _filled(Reproduction(study, target, as_before=True))
    for name, cell in ours.items():
        if name in theirs and cell.fullness < theirs[name].fullness:
            raise HolderError(
                f"{target} holds a fuller run of {name} than this one ({'; '.join(cell.cuts) or 'fewer seeds'}), so "
                "nothing was exported. Export to another folder, or remove that one first."
            )
    folder.take(study.name, reproduction.folder, [key for cell in ours.values() for key in cell.keys])
    folder.remember(study.name, {name: cell.choice for name, cell in ours.items()})
    copy = Reproduction(study, target, as_before=True)
    copy.outcome = reproduction.outcome
    return copy


def _filled(reproduction: Reproduction) -> dict[str, _Filled]:
    records, cells = reproduction.folder.records(), {}
    for plan in reproduction.shown(records):
        keys = [trial.key for trial in plan.trials]
        if records.keys() & keys:
            cells[plan.cell.name] = _Filled(reproduction.choice_of(plan), keys, plan.cuts)
    return cells
