"""What a fit's training part shows of each column of node or edge features. A model reads all graphs by it."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from holder.data.schema import Features
from holder.nn.blocks.inputs import FeatureScaler, SeenCategories


@dataclass(frozen=True)
class ColumnStatistics:
    """`seen` for categorical features, and the others for floats. With none of them, features are read as they are."""

    seen: tuple[tuple[int, ...], ...] = ()  # each column's categories, the commonest first
    shift: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()  # 0 where every training row holds `shift`, so that no weight has learned the column

    @classmethod
    def of(cls, rows: Tensor | None, *, standardise: bool) -> "ColumnStatistics":
        """To standardise, a column of two values becomes 0 and 1, so one-hot columns stay. So does a column of ones."""
        if rows is None or not len(rows):
            return cls()
        if not rows.is_floating_point():
            counted = (column.bincount() for column in rows.T)
            ranked = (counts.argsort(descending=True, stable=True)[: counts.count_nonzero()] for counts in counted)
            return cls(seen=tuple(tuple(codes.tolist()) for codes in ranked))
        if not standardise:
            return cls(shift=(0.0,) * rows.shape[1], scale=tuple(rows.any(0).float().tolist()))
        shifts, scales = zip(*map(_shift_and_scale, rows.T), strict=True)
        return cls(shift=shifts, scale=scales)

    def after(self, earlier: "ColumnStatistics") -> "ColumnStatistics":
        """For weights that were first trained under `earlier`: its scaling stays, and its categories count as seen."""
        if self == ColumnStatistics() or earlier == ColumnStatistics():
            zeros = zip(self.shift, self.scale, strict=True)
            unscaled = replace(self, shift=(0.0,) * len(self.shift), scale=tuple(float(any(pair)) for pair in zeros))
            return unscaled if earlier == ColumnStatistics() else earlier
        seen = (tuple(dict.fromkeys([*now, *then])) for now, then in zip(self.seen, earlier.seen, strict=True))
        kept = [earlier if scale else self for scale in earlier.scale]
        return ColumnStatistics(
            tuple(seen),
            tuple(source.shift[column] for column, source in enumerate(kept)),
            tuple(source.scale[column] for column, source in enumerate(kept)),
        )

    def unmasked(self) -> "ColumnStatistics":
        """The scaling alone: categories and one-hot columns that training lacks are read like any other."""
        scales = (scale if shift or scale else 1.0 for shift, scale in zip(self.shift, self.scale, strict=True))
        return ColumnStatistics(shift=self.shift, scale=tuple(scales))

    def module(self, features: Features | None) -> nn.Module | None:
        """What the model applies to these features first, or None if that would change nothing."""
        if features is not None and self.seen:
            return SeenCategories(features.cardinalities, self.seen)
        changes = any(self.shift) or any(scale != 1 for scale in self.scale)
        return FeatureScaler(self.shift, self.scale) if changes else None

    def unseen(self, rows: Tensor) -> Tensor:
        """[entries, 2]: the row and the column of each entry that the model cannot have learned."""
        if self.seen:
            known = [torch.isin(column, torch.tensor(codes)) for column, codes in zip(rows.T, self.seen, strict=True)]
            return (~torch.stack(known, dim=1)).nonzero()
        if self.scale:
            return ((torch.tensor(self.scale) == 0) & (rows != torch.tensor(self.shift))).nonzero()
        return torch.empty(0, 2, dtype=torch.int64)


def _shift_and_scale(column: Tensor) -> tuple[float, float]:
    low, high = map(float, column.aminmax())
    if low == high == 1:
        return 0.0, 1.0
    if ((column == low) | (column == high)).all():
        return low, high - low
    deviation, mean = torch.std_mean(column.double(), correction=0)
    return float(mean), float(deviation)
