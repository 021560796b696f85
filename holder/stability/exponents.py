"""The lower Hölder exponent in expectation, as the slope of log embedding distance against log input distance."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch_geometric.data import Batch, Data

from holder.distances.graphs import relabelled
from holder.nn.aggr.sort import SortAggregation
from holder.stability.embedding import Model, embed_batch
from holder.stability.families import Family, eps_trees, equal_moments, plus_minus
from holder.stability.relu_readout import integrated_gaps
from holder.support.errors import HolderError

NOISE_MARGIN = 10  # a point counts if it stands this many times above rounding noise
FEWEST_POINTS = 4
_NOISE_DRAWS = 4
_RESAMPLES = 400
_DEEPEST_TREES = 3


@dataclass(frozen=True)
class Exponent:
    """A measured exponent, with one entry a pair in each list.

    One family shows only how bad a model is on that family: the model's exponent over all inputs is at least this.
    """

    family: str
    slope: float | None  # None if too few points stand above rounding noise
    interval: tuple[float, float] | None  # 95%: from resampling the draws, and from the points' scatter about the line
    draws: int
    width: int
    distances: list[float]
    gaps: list[float]  # (E |f(x) − f(x')|^p)^(1/p), the mean taken over draws and channels
    noise: list[float]  # the same between copies that differ by order and rounding alone
    kept: list[bool]

    @property
    def left_out(self) -> int:
        return self.kept.count(False)

    def __str__(self) -> str:
        points = f"{self.left_out} of {len(self.kept)} points at rounding noise"
        if self.slope is None or self.interval is None:
            return f"no slope: {points}" + (", too few left to fit" if any(self.kept) else ", no pair separated")
        interval = f"{self.slope:.2f} [{self.interval[0]:.2f}, {self.interval[1]:.2f}]"
        return f"{interval} ({points} left out)" if self.left_out else interval


def estimate_exponent(
    factory: Callable[[], Model],
    family: Family,
    *,
    p: float = 2,
    min_draws: int = 16,
    max_draws: int = 512,
    tolerance: float = 0.05,
    exact_readout: bool = False,
    seed: int = 0,
) -> Exponent:
    """Fit α in (E |f(x) − f(x')|^p)^(1/p) ≈ c · distance(x, x')^α over the family's pairs.

    `factory()` draws a new model: a PyG Aggregation, a module of (x, edge_index, batch), or a function of a PyG Batch.
    Modules are put in float64 and in evaluation mode; functions are given float64 features. Draws go on until the
    interval's share that more draws can shrink is within `tolerance` each way, or up to `max_draws`.

    A ReLU sum separates a close pair only for rare biases. If the model is a ReLUSumAggregation, or ends with one
    as its `readout`, `exact_readout` integrates over that bias in closed form.
    """
    if isinstance(factory, nn.Module):
        raise HolderError("Pass a function that builds a new model for each draw, such as lambda: Model(...).")
    if not 1 <= p < np.inf or not 2 <= min_draws <= max_draws:
        raise HolderError(f"Needs 1 ≤ p < ∞ and 2 ≤ min_draws ≤ max_draws; got {p=}, {min_draws=} and {max_draws=}.")
    if len(np.unique(family.distances)) < FEWEST_POINTS:
        raise HolderError(f"A slope needs pairs at {FEWEST_POINTS} or more different distances. Add pairs.")
    batch = Batch.from_data_list(list(family.graphs))
    generator = torch.Generator().manual_seed(seed)
    gaps: list[np.ndarray] = []
    noise: list[np.ndarray] = []

    def measure(model: Model, pairs: Batch) -> tuple[np.ndarray, Tensor]:
        if exact_readout:
            return integrated_gaps(model, pairs, p)
        out = embed_batch(model, pairs)
        return _moment(out[0::2].double() - out[1::2].double(), p), out

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        target = min_draws
        while True:
            model = factory()
            model = model.double().eval() if isinstance(model, nn.Module) else model
            gap, out = measure(model, batch)
            if not np.isfinite(gap).all():
                raise HolderError(f"The model gives NaN or infinity on {family.name}. Check its initial weights.")
            gaps.append(gap)
            if len(noise) < _NOISE_DRAWS:
                unit = torch.finfo(out.dtype).eps
                between_copies = measure(model, _copies(family, unit, generator))[0]
                noise.append(np.maximum(between_copies, _moment(unit * out[0::2].double(), p)))
            if len(gaps) == target:
                fit, spread = _fit(family, np.stack(gaps), np.mean(noise, axis=0), p, out.shape[1], seed)
                if target == max_draws or spread <= tolerance:
                    return fit
                target = min(max_draws, target + (target + 1) // 2)


def exponents_of(
    model: Model, example: Data, constant: Sequence[str], depth: int, seed: int
) -> tuple[list[Exponent], dict[str, str], torch.dtype]:
    """The exponents of one set of weights, why any family was refused, and the precision of the measurement.

    Each family is laid along random directions of the space of `example.x`. The `constant` attributes, such as
    `edge_attr`, are those of the example's first node or edge throughout. A module runs in float64.
    """
    x, dtype = example.x, example.x.dtype
    if isinstance(model, nn.Module):
        model, dtype = copy.deepcopy(model).double(), torch.float64

    def lifted() -> Model:
        direction = torch.randn(x.shape[1:], dtype=torch.float64)
        direction /= direction.norm()

        def embed(batch: Batch) -> Tensor:
            batch.x = (batch.x * direction).reshape(-1, *x.shape[1:]).to(dtype)
            for name in constant:
                row = example[name][:1].to(dtype) if example[name].is_floating_point() else example[name][:1]
                batch[name] = row.repeat_interleave(batch.num_edges if name == "edge_attr" else len(batch.x), dim=0)
            return embed_batch(model, batch.to(x.device))

        return embed

    found, refused = [], {}
    trees = [eps_trees(height) for height in range(1, min(depth, _DEEPEST_TREES) + 1)]
    for family in (plus_minus(), equal_moments(4), equal_moments(4, outliers=True), *trees):
        try:
            with _sorts_stretched():
                found.append(estimate_exponent(lifted, family, min_draws=16, max_draws=16, seed=seed))
        except Exception as error:  # anyone's model may refuse these graphs in any way, and the rest still stands
            refused[family.name] = f"The model does not take these graphs. {type(error).__name__}: {error}"
    return found, refused, dtype


@contextmanager
def _sorts_stretched() -> Iterator[None]:
    """Let every sort aggregation that runs take groups of any size, since the families are larger than most molecules.

    A global hook finds the modules, so this works inside a plain function too.
    """
    seen: set[nn.Module] = set()
    rules: dict[SortAggregation, str] = {}

    def stretch(module: nn.Module, _: object) -> None:
        for part in () if module in seen else module.modules():
            seen.add(part)
            if isinstance(part, SortAggregation):
                rules.setdefault(part, part.oversize)
                part.oversize = "stretch"

    with register_module_forward_pre_hook(stretch):
        try:
            yield
        finally:
            for sort, rule in rules.items():
                sort.oversize = rule


def _moment(differences: Tensor, p: float) -> np.ndarray:
    return differences.abs().pow(p).mean(dim=1).numpy()


def _copies(family: Family, unit: float, generator: torch.Generator) -> Batch:
    """The first graph of each pair, beside a relabelled copy whose features are off by rounding."""
    graphs = []
    for graph in family.graphs[0::2]:
        twin = relabelled(graph, generator)
        twin.x = twin.x * (1 + unit * torch.randint(-1, 2, twin.x.shape, generator=generator, dtype=torch.float64))
        graphs += [graph, twin]
    return Batch.from_data_list(graphs)


def _fit(
    family: Family, moments: np.ndarray, noise: np.ndarray, p: float, width: int, seed: int
) -> tuple[Exponent, float]:
    """The fit, and its slope's spread over resampled draws. `moments` [draws, P] and `noise` [P] are p-th powers."""
    mean = moments.mean(axis=0)
    kept = mean > NOISE_MARGIN**p * noise
    slope, interval, spread = None, None, np.inf
    if len(np.unique(family.distances[kept])) >= FEWEST_POINTS:
        draws = len(moments)
        shares = np.random.default_rng(seed).multinomial(draws, np.full(draws, 1 / draws), _RESAMPLES) / draws
        # A resample that misses the few draws that separate a pair falls to the noise, which widens the interval.
        means = np.maximum(np.vstack([mean, shares @ moments]), np.maximum(noise, np.finfo(float).tiny))
        x, y = np.log(family.distances[kept]), np.log(means[:, kept]) / p
        line = stats.linregress(x, y[0])
        slope = float(line.slope)
        sides = np.quantile(np.polyfit(x, y[1:].T, 1)[0], [0.025, 0.975]) - slope
        below, above = np.hypot(sides, stats.t.ppf(0.975, len(x) - 2) * line.stderr).tolist()
        interval, spread = (slope - below, slope + above), float(np.ptp(sides)) / 2
    gaps, floor = (mean ** (1 / p)).tolist(), (noise ** (1 / p)).tolist()
    return Exponent(
        family.name, slope, interval, len(moments), width, family.distances.tolist(), gaps, floor, kept.tolist()
    ), spread
