"""Finding the published score of an experiment."""

from dataclasses import dataclass
from typing import Any

from holder.config.compose import compose
from holder.config.identity import differences, settings_of
from holder.config.locations import options
from holder.config.overrides import to_overrides
from holder.config.schema import Config
from holder.config.study.file import Published, read_study


@dataclass(frozen=True)
class PublishedCell:
    score: Published
    table: str
    changes: dict[str, tuple[Any, Any]]  # the cell's value and ours; the scores compare only if there are none


def nearest_published(config: Config) -> PublishedCell | None:
    """Of the published cells with this model, data and recipe, the one that differs least. The seed does not count."""
    ours, found = settings_of(config), []
    hint = (config.dataset.name or config.dataset.source).lower()[:3]
    for path in options("paper").values():
        study = read_study(str(path))
        for cell in study.all_cells():
            settings = cell.settings
            if cell.published is None or "measure" in settings or settings.get("model") != config.model.name:
                continue
            if hint not in str(settings.get("dataset")):
                continue  # composing is slow, so look only at likely cells
            theirs = compose(to_overrides(settings), reuse=True)
            changes = differences(settings_of(theirs), ours)
            changes.pop("seed", None)
            if not changes or (theirs.recipe == config.recipe and not {"dataset.source", "dataset.name"} & {*changes}):
                found.append(PublishedCell(cell.published, study.title.partition(":")[0], changes))
    return min(found, key=lambda cell: len(cell.changes), default=None)
