import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holder.data.io.numbers import parse_numbers
from holder.data.user.targets import infer_targets
from holder.support.errors import HolderError

NAN = math.nan


def infer(*columns, **options):
    cells = {name: column.split("|") for name, column in zip("abc", columns, strict=False)}
    return infer_targets(cells, lambda row: f"line {row + 2}", "file", **options)


@pytest.mark.parametrize(
    ("column", "kind", "metric", "classes", "y"),
    [
        ("0|1|1.0|NA|1", "binary", "auroc", ("0", "1"), [0, 1, 1, NAN, 1]),
        ("1|-1|1|-1", "binary", "auroc", ("-1", "1"), [1, 0, 1, 0]),
        ("Active|inactive|Active| active", "binary", "auroc", ("inactive", "Active"), [1, 0, 1, 1]),
        ("TRUE|FALSE|TRUE", "binary", "auroc", ("FALSE", "TRUE"), [1, 0, 1]),
        ("+|-|+", "binary", "auroc", ("-", "+"), [1, 0, 1]),
        ("mutagen|non-mutagen|mutagen", "binary", "auroc", ("non-mutagen", "mutagen"), [1, 0, 1]),
        ("cat|dog|dog", "binary", "auroc", ("dog", "cat"), [1, 0, 0]),
        ("None|Low|High|n/a", "multiclass", "accuracy", ("High", "Low", "None"), [2, 1, 0, NAN]),
        ("1|2|3|3|2|1", "multiclass", "accuracy", ("1", "2", "3"), [0, 1, 2, 2, 1, 0]),
        ("10|20|35|10|20|35", "regression", "rmse", None, [10, 20, 35, 10, 20, 35]),
        ("0,5|1,250|-", "regression", "rmse", None, [0.5, 1.25, NAN]),
    ],
)
def test_the_task_is_inferred_and_said(column, kind, metric, classes, y):
    found = infer(column)
    assert (found.task.kind, found.task.metric) == (kind, metric)
    assert found.task.classes == (() if classes is None else (classes,))
    np.testing.assert_array_equal(found.y[:, 0], y)
    assert kind in found.notes[0]
    assert kind != "binary" or f"positive class is {classes[1]!r}" in found.notes[0]


def test_several_targets():
    found = infer("0|1|", "no|NA|yes", "0|0|0")
    assert (found.task.kind, found.task.classes) == ("multilabel", (("0", "1"), ("no", "yes"), ("0", "1")))
    np.testing.assert_array_equal(found.y, [[0, 0, 0], [1, NAN, 0], [NAN, 1, 0]])
    assert any("'c' has the single class" in note for note in found.notes)
    assert infer("0|1|1", "0.5|2|3").task.kind == "regression"


def test_the_task_can_be_set():
    assert infer("1|2|3|3|2|1", task="regression").y[:, 0].tolist() == [1, 2, 3, 3, 2, 1]
    assert infer("10|9|35", task="multiclass").task.classes == (("9", "10", "35"),)
    assert infer("<10|>10|<10", task="classification").task.classes == (("<10", ">10"),)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (["1|1|NA"], {}, "'a' has the single class or value '1'"),
        (["NA|"], {}, "'a' has no value"),
        (["1.5|>10000|2"], {}, "line 3, column 'a': '>10000' is a bound"),
        (["<5|>5|<5"], {}, "is a bound"),
        (["1.5|inf|2"], {}, "line 3.*'inf' is not a number"),
        (["1.5|1e39|2"], {}, "line 3.*beyond"),
        (["1.5|ND|2"], {}, "'ND' is not a number"),
        (["1.5|(2)|2"], {}, "is not a number"),
        (["5 nM|7 nM|5 nM"], {}, "'5 nM' is not a number"),
        (["yes|no|#DIV/0!"], {}, "line 4.*spreadsheet's error"),
        (["1,234|5,678|9"], {}, "line 2.*decimals or thousands"),
        (["1.234|5.678|9"], {"evident": ","}, "decimals or thousands"),
        (["1.5|2"], {"decimal": "comma"}, "not a number with the decimal mark"),
        (["0|1|2"], {"task": "binary"}, "has 3 values"),
        (["x|y|z", "0|1|1"], {}, "'a' has 3 values"),
        (["|".join(f"mol{i}" for i in range(30))], {}, "look like names"),
        (["0|1"], {"task": "binry"}, "Did you mean 'binary'"),
    ],
)
def test_labels_in_doubt_are_refused_with_their_place(columns, options, message):
    with pytest.raises(HolderError, match=message):
        infer(*columns, **options)


def test_an_ambiguous_mark_is_settled_by_the_user_or_by_other_columns():
    assert infer("1,250|5,500|9", decimal="point").y[:, 0].tolist() == [1250, 5500, 9]
    assert infer("1,250|5,500|9", decimal="comma").y[:, 0].tolist() == [1.25, 5.5, 9]
    assert infer("1,250|5,500|9", evident=",").y[:, 0].tolist() == [1.25, 5.5, 9]


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([".", ".,", ",", ",.", ", ", ".'"]))
def test_numbers_come_back_in_every_convention(hundredths, marks):
    values = [number / 100 for number in hundredths]
    cells = [f"{value:,.2f}".translate({ord("."): marks[0], ord(","): marks[1:]}) for value in values]
    assert parse_numbers(cells, str) == values


def test_quantities_keep_their_digits_only_where_float32_would_lose_them():
    assert infer("-291230.095|-291230.085|NA").y[:2, 0].tolist() == [-291230.095, -291230.085]
    assert infer("6.16|4.71|5.53").y.dtype == np.float32
    assert infer("-291230.095|-291230.085", as_released=True).y.dtype == np.float32


@pytest.mark.parametrize(
    ("columns", "code", "kind"),
    [
        (["6.1|-999|4.7|-999.0"], "-999", "regression"),
        (["6.1|9999|4.7|-2"], "9999", "regression"),
        (["10|-99|5000|70.5"], "-99", "regression"),
        (["0|1|-999|1|0"], "-999", "binary"),
        (["0|1|-1|-1|-1", "1|0|1|0|-1"], "-1", "multilabel"),
    ],
)
def test_a_code_for_a_missing_label_stops_until_the_user_decides(columns, code, kind):
    with pytest.raises(HolderError, match=rf"dataset.missing=\[{code}\]"):
        infer(*columns)
    found = infer(*columns, missing=[int(code)])
    assert found.task.kind == kind and int(code) not in found.y and np.isnan(found.y).any()
    assert int(code) in infer(*columns, missing=[]).y
    assert int(code) in infer(*columns, as_released=True).y


@pytest.mark.parametrize(
    "column", ["12|999|800|3.5", "-1|-1|-1|-0.5|2", "-1|0|1|-1|0|1|-1", "97|98|99|95.5", "-99|-80|-60.5"]
)
def test_a_value_among_its_like_is_no_code(column):
    assert not np.isnan(infer(column).y).any()


def test_na_may_be_a_class():
    with pytest.raises(HolderError, match=r"read as missing: 2 NA.*dataset.missing=\[\]"):
        infer("A|NA|A|NA|")
    assert infer("A|NA|A|NA|", missing=[]).task.classes == (("A", "NA"),)
    assert np.isnan(infer("1.5|NA|2|ND", missing=["nd"]).y[:, 0]).tolist() == [False, True, False, True]
