"""Checks for your own aggregation."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.autograd.gradcheck import GradcheckError
from torch_geometric.data import Batch
from torch_geometric.nn.aggr import Aggregation

from holder.stability import Exponent, equal_moments, estimate_exponent, plus_minus
from holder.stability.embedding import Model
from holder.support.errors import HolderError

__all__ = ["AggregationError", "check_aggregation"]

_SIZES = (3, 1, 5, 2)
_MAX_SIZE = 8
_WIDTH = 128
_PUBLISHED = "Table 1 of Davidson and Dym, as published: sort 1, adaptive ReLU 1.5, ReLU sum 1.5, smooth sum at least n"


class AggregationError(HolderError, AssertionError):
    """An aggregation has failed a check."""


def check_aggregation(cls: type[Aggregation], **options: Any) -> list[Exponent]:
    """Check a PyG Aggregation class, then print and return its exponents on the adversarial multisets.

    The constructor gets `options`, and whichever of `in_channels`, `out_channels` and `max_size` it names. The checks
    run in float64 and evaluation mode, with the index ascending, as holder's layers give it. The first to fail raises
    AggregationError: shape, invariance to order, empty groups, independence of groups, ties, gradients.
    """
    if not isinstance(cls, type) or not issubclass(cls, Aggregation):
        raise HolderError(f"Expected a subclass of torch_geometric.nn.aggr.Aggregation (not an instance), got {cls!r}.")
    named = inspect.signature(cls).parameters
    given_width = options.get("in_channels", options.get("channels"))

    def build(in_channels: int, out_channels: int) -> Aggregation:
        sizes = {"in_channels": in_channels, "out_channels": out_channels, "max_size": _MAX_SIZE}
        arguments = {name: size for name, size in sizes.items() if name in named} | options
        try:
            inspect.signature(cls).bind(**arguments)
        except TypeError as error:
            raise HolderError(
                f"Cannot build {cls.__name__}: {error}. Pass its arguments to check_aggregation."
            ) from None
        return cls(**arguments).double().eval()

    def lifted() -> Model:
        aggregation = build(given_width or 1, _WIDTH)
        direction = torch.nn.functional.normalize(torch.randn(given_width or 1, dtype=torch.float64), dim=0)

        def embed(batch: Batch) -> Tensor:
            return aggregation(batch.x * direction, batch.batch, dim_size=batch.num_graphs)

        return embed

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        aggregation = build(given_width or 3, 4)
        x = torch.randn(sum(_SIZES), given_width or 3, dtype=torch.float64)
        index = torch.repeat_interleave(torch.tensor(_SIZES))
        for part, check in _CHECKS.items():
            with _blame(cls, part):
                check(aggregation, x.clone(), index)
    print(f"{cls.__name__} passes: {', '.join(_CHECKS)}.")

    families = (plus_minus(), equal_moments(4), equal_moments(8), equal_moments(4, outliers=True))
    with _blame(cls, "exponents"):
        exponents = [estimate_exponent(lifted, family, max_draws=128) for family in families]
    print(f"Exponents at width {exponents[0].width}, with 95% intervals (1 is best):")
    for exponent in exponents:
        print(f"  {exponent.family:<38}{exponent}")
    print(_PUBLISHED)
    return exponents


@contextmanager
def _blame(cls: type, part: str) -> Iterator[None]:
    try:
        yield
    except AggregationError as error:
        raise AggregationError(f"{cls.__name__} fails the check of {part}: {error}") from None
    except Exception as error:
        raise AggregationError(
            f"{cls.__name__} fails the check of {part}: on float64 input it raised {type(error).__name__}: {error}"
        ) from error


def _run(aggregation: Aggregation, x: Tensor, index: Tensor, groups: int = len(_SIZES)) -> Tensor:
    out = aggregation(x, index, dim_size=groups, dim=-2)
    if not isinstance(out, Tensor) or out.ndim != 2 or len(out) != groups:
        found = list(out.shape) if isinstance(out, Tensor) else type(out).__name__
        raise AggregationError(f"for dim_size={groups} it gave {found}, not [{groups}, channels].")
    if not out.isfinite().all():
        group = int((~out.isfinite()).any(dim=1).nonzero()[0])
        raise AggregationError(f"it gave NaN or infinity for a group of {int((index == group).sum())} elements.")
    return out


def _expect_equal(got: Tensor, expected: Tensor, why: str) -> None:
    if got.shape != expected.shape:
        raise AggregationError(f"the width of its output changed from {expected.shape[1]} to {got.shape[1]} {why}")
    gap = float((got - expected).detach().abs().max())
    if gap > 1e-9 * max(1.0, float(expected.detach().abs().max())):
        raise AggregationError(f"its output moved by {gap:.3g} {why}")


def _check_shape(aggregation: Aggregation, x: Tensor, index: Tensor) -> None:
    before = x.clone()
    out = _run(aggregation, x, index)
    if not torch.equal(x, before):
        raise AggregationError("it wrote to its input. Use operations that are not in place.")
    _expect_equal(
        _run(aggregation, x, index), out, "between two equal calls. In evaluation mode nothing may be random."
    )


def _check_order(aggregation: Aggregation, x: Tensor, index: Tensor) -> None:
    out = _run(aggregation, x, index)
    why = (
        "when the elements of each group came in another order. A multiset has no order, so a network with this "
        "aggregation would answer differently when a graph's nodes are renumbered. Sort the elements, or reduce them "
        "symmetrically, before any weight that depends on position."
    )
    for _ in range(8):
        _expect_equal(_run(aggregation, x[(index + torch.rand(len(index))).argsort()], index), out, why)


def _check_empty(aggregation: Aggregation, x: Tensor, index: Tensor) -> None:
    spread, groups = 2 * index + 1, 2 * len(_SIZES) + 1  # the first, the last and every second group is empty
    why = "when empty groups were put between the others. Each group must keep its own row."
    _expect_equal(_run(aggregation, x, spread, groups)[1::2], _run(aggregation, x, index), why)
    _expect_finite_gradients(aggregation, x, spread, groups, "when some groups are empty")
    _run(aggregation, x[:0], index[:0])  # a batch of graphs with no edges


def _check_independence(aggregation: Aggregation, x: Tensor, index: Tensor) -> None:
    alone = torch.cat([_run(aggregation, rows, index.new_zeros(len(rows)), 1) for rows in x.split(_SIZES)])
    why = (
        "when each group was aggregated alone, so a graph's answer would depend on its batch. Look for statistics "
        "over all rows, or padding to the batch's largest group."
    )
    _expect_equal(alone, _run(aggregation, x, index), why)


def _check_ties(aggregation: Aggregation, x: Tensor, index: Tensor) -> None:
    one_column = torch.cat([x[:, :-1], torch.ones_like(x[:, :1])], dim=1)
    for tied in (x[index], x[torch.arange(len(x)) % 2], one_column, torch.zeros_like(x)):
        _check_order(aggregation, tied, index)
        _expect_finite_gradients(aggregation, tied, index, len(_SIZES), "when elements of a group are equal")


def _check_gradients(aggregation: Aggregation, x: Tensor, index: Tensor) -> None:
    parameters = {name: value for name, value in aggregation.named_parameters() if value.requires_grad}

    def function(rows: Tensor, *values: Tensor) -> Tensor:
        state = dict(zip(parameters, values, strict=True))
        return torch.func.functional_call(aggregation, state, (rows, index), {"dim_size": len(_SIZES)})

    # Initial values often sit on a kink, such as a blank of 0 beside another, where no derivative exists.
    inputs = [
        x,
        *(
            value.detach() * (1 - 0.01 * torch.rand_like(value)) + 1e-3 * torch.rand_like(value)
            for value in parameters.values()
        ),
    ]
    for place, name in enumerate(["the input", *(f"the parameter {name!r}" for name in parameters)]):
        varied = [value.detach().requires_grad_(number == place) for number, value in enumerate(inputs)]
        try:
            torch.autograd.gradcheck(function, varied, fast_mode=True, check_undefined_grad=False)
        except GradcheckError:
            raise AggregationError(
                f"its gradient for {name} disagrees with finite differences. Look for detach(), a step through "
                "float32 or NumPy, or a wrong backward."
            ) from None


def _expect_finite_gradients(aggregation: Aggregation, x: Tensor, index: Tensor, groups: int, when: str) -> None:
    inputs = [x.clone().requires_grad_(), *(value for value in aggregation.parameters() if value.requires_grad)]
    out = _run(aggregation, inputs[0], index, groups)
    gradients = torch.autograd.grad(out.sum(), inputs, allow_unused=True) if out.requires_grad else ()
    if not all(gradient is None or gradient.isfinite().all() for gradient in gradients):
        raise AggregationError(f"its gradient is NaN or infinite {when}. Look for a division by 0, or a root of 0.")


_CHECKS: dict[str, Callable[[Aggregation, Tensor, Tensor], None]] = {
    "shape": _check_shape,
    "invariance": _check_order,
    "empty groups": _check_empty,
    "independence": _check_independence,
    "ties": _check_ties,
    "gradients": _check_gradients,
}
