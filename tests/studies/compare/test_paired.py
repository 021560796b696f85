import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from holder.studies.compare.entries import Entry, contrast
from holder.studies.compare.paired import holm, paired_test


@given(st.integers(2, 40), st.integers(0, 1000))
def test_with_no_overlap_it_is_scipys_paired_t_test(count, seed):
    ours, theirs = np.random.default_rng(seed).normal([[0.3], [0]], size=(2, count))
    expected, found = stats.ttest_rel(ours, theirs), paired_test((ours - theirs).tolist())
    assert found.p == pytest.approx(expected.pvalue)
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()))


def test_the_correction_scales_scipys_statistic():
    differences = np.random.default_rng(0).normal(0.02, 0.03, 10)
    t = stats.ttest_1samp(differences, 0).statistic * np.sqrt((1 / 10) / (1 / 10 + 1 / 9))
    found = paired_test(differences.tolist(), overlap=1 / 9)
    assert found.p == pytest.approx(2 * stats.t.sf(abs(t), 9))
    assert found.interval == pytest.approx(stats.t.interval(0.95, 9, differences.mean(), differences.mean() / t))


def test_too_little_evidence_never_looks_certain():
    assert paired_test([0.1]).p is None
    assert paired_test([0.0, 0.0, 0.0]).p == 1
    equal_but_for_rounding = paired_test([0.3 - 0.2, 0.2 - 0.1, 0.8 - 0.7])
    assert equal_but_for_rounding.interval is None
    assert equal_but_for_rounding.p == stats.binomtest(3, 3).pvalue


def test_holm():
    assert holm([0.01, None, 0.04, 0.03, 0.005]) == pytest.approx([0.03, None, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.9]) == [1, 1]


def test_with_no_true_difference_at_most_5_percent_of_tables_have_a_significant_line():
    generator = np.random.default_rng(0)
    scores = generator.normal(size=(3000, 4, 5)) + generator.normal(size=(3000, 1, 5))
    alarms = [min(holm([paired_test((row - table[0]).tolist()).p for row in table[1:]])) < 0.05 for table in scores]
    assert 0.03 < np.mean(alarms) < 0.055


def cross_validated(generator, folds, repeats, used, size=200):
    """Two nearest-mean classifiers, each on its own ten features of the same quality: neither is truly better."""
    y = np.resize([1.0, -1.0], size)
    x = generator.normal(size=(2, size, 10)) + 0.2 * y[:, None]
    held = np.concatenate([generator.permutation(size) % folds == np.arange(used)[:, None] for _ in range(repeats)])
    weights = (~held * y) @ x
    right = np.sign(weights @ x.transpose(0, 2, 1)) == y
    return (right * held).sum(-1) / held.sum(-1)


@pytest.mark.parametrize(("repeats", "used"), [(1, 10), (5, 10), (20, 1)], ids=["10 folds", "5 × 10", "20 holdouts"])
def test_overlapping_splits_with_no_true_difference_are_significant_at_most_about_5_percent_of_the_time(repeats, used):
    generator = np.random.default_rng(0)
    differences = [np.subtract(*cross_validated(generator, 10, repeats, used)).tolist() for _ in range(1000)]
    corrected, plain = (np.mean([paired_test(d, overlap).p < 0.05 for d in differences]) for overlap in (1 / 9, 0))
    print(f"{corrected:.1%} significant with the correction, {plain:.1%} without")
    assert corrected <= 0.06
    assert plain > 0.15 or repeats == 1  # the simulation can tell a test that is too bold


def entry(scores, splits, **settings):
    records = [
        {"seed": seed, "scores": values, "splits": names, "settings": settings}
        for seed, (values, names) in enumerate(zip(scores, splits, strict=True))
    ]
    return Entry("", "", records)


def test_seeds_on_the_same_folds_are_averaged_and_add_no_pairs():
    folds, settings = [["a", "b", "c"]] * 2, {"protocol.name": "xu", "protocol.folds": 3}
    ours, theirs = entry([[1, 2, 6], [3, 2, 8]], folds, **settings), entry([[0, 1, 1], [0, 1, 1]], folds, **settings)
    assert contrast([(ours, theirs)]) == (paired_test([2, 1, 6], 1 / 2), True)


@pytest.mark.parametrize(("splits", "overlap"), [("aaa", 0), ("abc", 0.1 / 0.9)])
def test_seeds_are_corrected_only_if_they_split_the_data_anew(splits, overlap):
    names = [[name] for name in splits]
    paired, _ = contrast([(entry([[3], [5], [4]], names), entry([[1], [1], [1]], names))])
    assert paired.p == pytest.approx(paired_test([2, 4, 3], overlap).p)
