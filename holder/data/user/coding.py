"""How the labels and values of nodes, or of edges, become a model's features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from holder.data.schema import Features
from holder.support.resources import require_memory


@dataclass(frozen=True)
class Coding:
    """Labels alone are numbered for an embedding, if `embed`. Otherwise they are one-hot, and the values follow.

    A label that is in no vocabulary gets zeros when one-hot, and one more number when embedded, if there is a `spare`.
    """

    vocabularies: tuple[tuple[str, ...], ...] = ()  # for each column of labels
    width: int = 0  # of the values
    embed: bool = False
    spare: bool = True

    @classmethod
    def of(cls, labels: np.ndarray | None, values: np.ndarray | None, *, embed: bool = True) -> "Coding":
        columns = [] if labels is None else list(labels.T)
        vocabularies = tuple(tuple(map(str, np.unique(column).tolist())) for column in columns)
        return cls(
            vocabularies, 0 if values is None else values.shape[1], embed and values is None and bool(vocabularies)
        )

    @classmethod
    def reading(cls, features: Features | None) -> "Coding":
        """The coding that passes on features which are already encoded."""
        if features is None or features.kind != "categorical":
            return cls(width=0 if features is None else features.width)
        return cls(tuple(tuple(map(str, range(size))) for size in features.cardinalities), embed=True, spare=False)

    @property
    def features(self) -> Features | None:
        sizes = tuple(map(len, self.vocabularies))
        if self.embed:
            return Features("categorical", len(sizes), tuple(size + self.spare for size in sizes))
        if self.width:
            return Features("float", sum(sizes) + self.width)
        return Features("one_hot", sum(sizes)) if sizes else None

    def codes(self, labels: np.ndarray) -> np.ndarray:
        """Each label's position in its column's vocabulary, or -1."""
        codes = np.empty(labels.shape, np.int64)
        for column, vocabulary in enumerate(self.vocabularies):
            numbers = {name: number for number, name in enumerate(vocabulary)}
            found, inverse = np.unique(labels[:, column], return_inverse=True)
            codes[:, column] = np.array([numbers.get(str(name), -1) for name in found.tolist()], np.int64)[inverse]
        return codes

    def encode(self, labels: np.ndarray | None, values: np.ndarray | None, rows: int) -> np.ndarray | None:
        """The features of `rows` nodes or edges. With no rows, labels and values may be absent."""
        if (features := self.features) is None:
            return None
        sizes = np.array(list(map(len, self.vocabularies)), np.int64)
        codes = self.codes(labels) if labels is not None and len(sizes) else np.empty((rows, len(sizes)), np.int64)
        if self.embed:
            return np.where(codes < 0, sizes, codes)
        require_memory(4.0 * rows * features.width, "The table of features", "Give fewer distinct labels.")
        result = np.zeros((rows, features.width), np.float32)
        row, column = np.nonzero(codes >= 0)
        result[row, (sizes.cumsum() - sizes)[column] + codes[row, column]] = 1
        if self.width and values is not None:
            result[:, -self.width :] = values
        return result


def stacked(parts: Sequence[np.ndarray | None]) -> np.ndarray | None:
    """The rows of all parts that have any."""
    filled = [part for part in parts if part is not None and len(part)]
    return np.concatenate(filled) if filled else None
