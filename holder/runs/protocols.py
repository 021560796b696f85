"""Protocols: how a run splits its data, and how it chooses its score. Every choice reads validation scores alone."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from holder.config.registry import PROTOCOLS
from holder.config.schema import Config
from holder.runs.scores import sign
from holder.support.errors import HolderError

if TYPE_CHECKING:
    from torch import Tensor

    from holder.data.dataset import GraphDataset

Summaries = dict[str, dict[str, Any]]  # the fit.json of each fit


class Choice(NamedTuple):
    """One entry for each fold."""

    fits: list[str]
    epochs: list[int]
    validation: list[float]
    scores: list[float]


@dataclass(frozen=True)
class Protocol:
    config: Config

    description: ClassVar[str]  # printed beside the score
    held_out: ClassVar[str]  # the graphs whose predictions are plotted
    scored: ClassVar[str] = "test"  # the part that gives the score
    has_folds: ClassVar[bool] = True
    draws_folds: ClassVar[bool] = True  # whether it sets aside any split that the data have
    keeps_best_epoch: ClassVar[bool] = True  # whether a fit chooses its own epoch; if not, it keeps the last weights

    @property
    def folds(self) -> int:
        return self.config.protocol.folds if self.has_folds else 1

    @property
    def split_seed(self) -> int:
        return self.config.seed if self.config.protocol.split_seed is None else self.config.protocol.split_seed

    def fold_name(self, fold: int) -> str:
        return f"fold{fold}" if self.has_folds else self.config.protocol.name

    def parts(self, dataset: "GraphDataset", fold: int) -> "dict[str, Tensor]":
        """The graphs, or the nodes, of "train", "val" and, if it has one, "test"."""
        raise NotImplementedError

    def choose(self, names: list[list[str]], summaries: Summaries) -> Choice:
        """In each fold the candidate with the best validation score. names[fold][candidate] is the name of a fit."""

        def merit(name: str) -> float:
            summary = summaries[name]
            if summary.get("chosen_by_loss"):
                return -float(summary["history"][summary["epoch"] - 1]["val_loss"])
            return sign(summary["metric"]) * float(summary["scores"]["val"])

        fits = [max(candidates, key=merit) for candidates in names]
        validation, test = ([summaries[name]["scores"][part] for name in fits] for part in ("val", "test"))
        return Choice(fits, [summaries[name]["epoch"] for name in fits], validation, test)

    @classmethod
    def caveat(cls, record: dict[str, Any]) -> str | None:
        """What a reader should know of a score for which no settings were searched."""
        return None

    def _fold(self, dataset: "GraphDataset", fold: int, inner_fraction: float | None) -> "dict[str, Tensor]":
        """One of k folds as the validation set; or as the test set, if an `inner_fraction` of the rest validates."""
        from holder.data import splits

        if self.config.dataset.split == "scaffold":
            from holder.data.user.splits import scaffold_fold

            return scaffold_fold(dataset, self.folds, fold, inner_fraction, self.split_seed)
        rest, held_out = splits.k_fold(dataset, self.folds, self.split_seed)[fold]
        if inner_fraction is None:
            return {"train": rest, "val": held_out}
        train, val = splits.split_off(dataset, rest, inner_fraction, self.split_seed)
        return {"train": train, "val": val, "test": held_out}


class Holdout(Protocol):
    """One split: the dataset's own, or a random one."""

    description, held_out, has_folds = "the test set, scored once", "test set", False
    draws_folds = False

    def parts(self, dataset: "GraphDataset", fold: int) -> "dict[str, Tensor]":
        from holder.data import splits

        fractions = self.config.protocol.fractions
        if dataset.split and not self.config.dataset.is_own and fractions != Config().protocol.fractions:
            raise HolderError(f"{dataset.name} has its own split, so protocol.fractions has no meaning. Leave it out.")
        return dataset.split or splits.holdout(dataset, fractions, self.split_seed)


class Masks(Holdout):
    """The first `folds` splits that come with the data: the columns of their masks."""

    description, held_out, has_folds = "the test nodes of each given split, scored once", "test nodes", True

    def parts(self, dataset: "GraphDataset", fold: int) -> "dict[str, Tensor]":
        if (given := len(dataset.folds)) < self.folds:
            way_out = f"Set protocol.folds={given}" if given else "Use protocol=holdout or protocol=nested"
            raise HolderError(f"{dataset.name} has masks for {given} splits, not {self.folds}. {way_out}.")
        return super().parts(replace(dataset, split=dataset.folds[fold]), fold)


class Nested(Protocol):
    """Errica et al. (2020): a hold-out inside each fold chooses the epoch and the candidate."""

    description, held_out = "test folds that the choice of epoch has not seen", "test folds"

    def parts(self, dataset: "GraphDataset", fold: int) -> "dict[str, Tensor]":
        return self._fold(dataset, fold, self.config.protocol.inner_fraction)

    @classmethod
    def caveat(cls, record: dict[str, Any]) -> str:
        tuned = record["settings"].get("dataset.source") == "tu" and str(record.get("recipe")).startswith("Table")
        return "settings tuned on these data" if tuned else "any settings tuned on these data flatter it"


class Xu(Protocol):
    """Xu et al. (2019): folds with no test set."""

    description = "the best epoch of the folds' mean validation curve; no test set, so optimistic"
    held_out, scored, keeps_best_epoch = "validation folds after the last epoch", "val", False

    def parts(self, dataset: "GraphDataset", fold: int) -> "dict[str, Tensor]":
        return self._fold(dataset, fold, None)

    def choose(self, names: list[list[str]], summaries: Summaries) -> Choice:
        """The first epoch, of the first candidate, at which the folds' mean validation score is best.

        Only epochs that every fit reached count, since a time limit or a callback can stop some early.
        """
        import numpy as np

        groups, metric = list(zip(*names, strict=True)), summaries[names[0][0]]["metric"]
        reached = min(len(summary["history"]) for summary in summaries.values())

        def curves(column: str) -> np.ndarray:
            """[candidates, folds, epochs]"""
            return np.array(
                [[[row[column] for row in summaries[fit]["history"][:reached]] for fit in g] for g in groups]
            )

        by_loss = any(summary.get("chosen_by_loss") for summary in summaries.values())
        merits = -curves("val_loss") if by_loss else sign(metric) * curves(f"val_{metric}")
        means = merits.mean(axis=1).round(12)  # equal means must not differ by the order of a sum
        group, epoch = np.unravel_index(means.argmax(), means.shape)
        scores = curves(f"val_{metric}")[group, :, epoch].tolist()
        return Choice(list(groups[group]), [int(epoch) + 1] * len(scores), scores, scores)


def protocol_class(name: str) -> type[Protocol]:
    return PROTOCOLS[name].load()


def protocol_of(config: Config) -> Protocol:
    return protocol_class(config.protocol.name)(config)
