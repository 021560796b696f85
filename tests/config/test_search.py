import pytest

from holder.config.search import expand, read_sweep
from holder.support.errors import HolderError


def test_a_grid_is_the_product():
    parameters = {"a": {"values": [1, 2]}, "b": {"min": 3, "max": 4}, "c": {"value": None}}
    points = expand({"method": "grid", "parameters": parameters})
    assert [tuple(point.values()) for point in points] == [(1, 3, None), (1, 4, None), (2, 3, None), (2, 4, None)]


def test_a_random_search_repeats_itself_and_only_grows():
    sweep = read_sweep("table3_search_sortmpnn_mutag")[1]
    points = expand(sweep)
    assert len({repr(point) for point in points}) == 30 and expand(sweep, 5) == points[:5]
    rates = [point["optimizer.lr"] for point in points]
    assert 1e-4 <= min(rates) < 1e-3 < max(rates) <= 1e-2


@pytest.mark.parametrize(
    ("method", "entry", "message"),
    [
        ("bayes", {"values": [1]}, "needs wandb's server"),
        ("random", {"values": [1]}, "Give a count"),
        ("grid", {"min": 0.1, "max": 0.2}, "cannot cover"),
        ("grid", {"min": 0, "max": 10**9}, "10,000 points"),
        ("grid", [1, 2], "needs `value`"),
    ],
)
def test_what_cannot_be_expanded_is_refused(method, entry, message):
    with pytest.raises(HolderError, match=message):
        expand({"method": method, "parameters": {"a": entry}})


@pytest.mark.parametrize("entry", [{"values": 5}, {"min": 4, "max": 2}, {"values": [1, 2], "probabilities": [1]}])
def test_a_malformed_parameter_is_named(entry):
    with pytest.raises(HolderError, match="'seed'"):
        expand({"method": "random", "parameters": {"seed": entry}}, 2)
