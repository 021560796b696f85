"""A run is made of fits: one for each fold and each candidate of its search."""

from dataclasses import dataclass, replace

from holder.config.compose import updated
from holder.config.schema import Config
from holder.runs.protocols import protocol_of

MIN_BUDGETED_EPOCHS = 15
FULL_BATCH_EPOCHS, FULL_BATCH_PATIENCE = 500, 100  # on a single graph, an epoch is a single step


@dataclass(frozen=True)
class FitPlan:
    name: str
    fold: int
    candidate: int | None

    def config(self, run: Config) -> Config:
        return run if self.candidate is None else updated(run, run.protocol.candidates[self.candidate])


def within_budget(config: Config, graphs: int) -> Config:
    """The config with the epochs that schedule.graph_budget gives a dataset of this size, or itself."""
    budget = config.schedule.graph_budget
    if budget is not None and graphs == 1 and config.trainer.max_epochs < FULL_BATCH_EPOCHS:
        patience = config.protocol.patience and max(config.protocol.patience, FULL_BATCH_PATIENCE)
        trainer = replace(config.trainer, max_epochs=FULL_BATCH_EPOCHS)
        return replace(config, trainer=trainer, protocol=replace(config.protocol, patience=patience))
    epochs = config.trainer.max_epochs if budget is None else max(MIN_BUDGETED_EPOCHS, budget // graphs)
    if epochs >= config.trainer.max_epochs:
        return config
    return replace(config, trainer=replace(config.trainer, max_epochs=epochs))


def fits_of(config: Config) -> dict[str, FitPlan]:
    protocol, fits = protocol_of(config), {}
    for fold in range(protocol.folds):
        for candidate in range(len(config.protocol.candidates)) or [None]:
            name = protocol.fold_name(fold) + ("" if candidate is None else f"-candidate{candidate}")
            fits[name] = FitPlan(name, fold, candidate)
    return fits
