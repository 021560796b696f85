"""A run is made of fits: one for each fold and each candidate of its search."""

from dataclasses import dataclass

from holder.config.compose import updated
from holder.config.schema import Config


@dataclass(frozen=True)
class Fit:
    name: str
    fold: int
    candidate: int | None

    def config(self, run: Config) -> Config:
        return run if self.candidate is None else updated(run, run.protocol.candidates[self.candidate])


def fits_of(config: Config) -> dict[str, Fit]:
    protocol, fits = config.protocol, {}
    for fold in range(1 if protocol.name == "holdout" else protocol.folds):
        for candidate in range(len(protocol.candidates)) or [None]:
            name = "holdout" if protocol.name == "holdout" else f"fold{fold}"
            name += "" if candidate is None else f"-candidate{candidate}"
            fits[name] = Fit(name, fold, candidate)
    return fits
