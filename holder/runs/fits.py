"""A run is made of fits: one for each fold and each candidate of its search."""

from dataclasses import dataclass, replace

from holder.config.compose import updated
from holder.config.schema import Config

MIN_BUDGETED_EPOCHS = 15


@dataclass(frozen=True)
class Fit:
    name: str
    fold: int
    candidate: int | None

    def config(self, run: Config) -> Config:
        return run if self.candidate is None else updated(run, run.protocol.candidates[self.candidate])


def within_budget(config: Config, graphs: int) -> Config:
    """The config with the epochs that schedule.graph_budget leaves a dataset of this size; itself if none are cut."""
    budget = config.schedule.graph_budget
    epochs = config.trainer.max_epochs if budget is None else max(MIN_BUDGETED_EPOCHS, budget // graphs)
    if epochs >= config.trainer.max_epochs:
        return config
    return replace(config, trainer=replace(config.trainer, max_epochs=epochs))


def fits_of(config: Config) -> dict[str, Fit]:
    protocol, fits = config.protocol, {}
    for fold in range(1 if protocol.name == "holdout" else protocol.folds):
        for candidate in range(len(protocol.candidates)) or [None]:
            name = "holdout" if protocol.name == "holdout" else f"fold{fold}"
            name += "" if candidate is None else f"-candidate{candidate}"
            fits[name] = Fit(name, fold, candidate)
    return fits
