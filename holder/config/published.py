"""Finding the published score of an experiment."""

from holder.config.compose import compose
from holder.config.identity import differences, settings_of
from holder.config.locations import options
from holder.config.overrides import to_overrides
from holder.config.paper import Published, read_study
from holder.config.schema import Config


def published_score(config: Config) -> tuple[Published, str] | None:
    """The published score with its table, if the settings are those of that cell in everything but the seed."""
    ours = settings_of(config)
    for name in options("paper"):
        study = read_study(name)
        for cell in study.all_cells():
            settings = cell.settings
            if cell.published is None or "measure" in settings or settings.get("model") != config.model.name:
                continue
            if not f"{settings.get('dataset')}".startswith((config.dataset.name or config.dataset.source).lower()[:3]):
                continue  # composing is slow, so look only at likely cells
            if set(differences(settings_of(compose(to_overrides(settings))), ours)) <= {"seed"}:
                return cell.published, study.title.partition(":")[0]
    return None
