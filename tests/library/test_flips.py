import csv
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evaluator.statistics.flips import differs, sign_flip
from evaluator.statistics.paired import paired_t_test
from tests.support import trials


def scipy_p(differences, resamples=np.inf):
    options = {"permutation_type": "samples", "n_resamples": resamples, "rng": 1, "batch": 10_000}
    return stats.permutation_test([differences], np.sum, **options).pvalue


def units(fewest, most):
    return st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 30)), min_size=fewest, max_size=most).map(
        lambda pairs: np.array(pairs, float).T
    )


@given(units(6, 11))
def test_the_exact_test_equals_scipys_and_its_interval_the_definition(pair):
    sums, weights = pair
    found, size = sign_flip(sums, weights), len(sums)
    assert (found.p, differs(sums)) == (pytest.approx(scipy_p(sums), abs=1e-12), found.p <= 0.05)
    subsets = [list(chosen) for count in range(1, size + 1) for chosen in combinations(range(size), count)]
    pooled, k = sorted(sums[chosen].sum() / weights[chosen].sum() for chosen in subsets), int(0.025 * 2**size)
    assert found.interval == pytest.approx((pooled[k - 1], pooled[-k]))


@given(units(6, 40))
def test_the_interval_inverts_the_test(pair):
    sums, weights = pair
    low, high = sign_flip(sums, weights).interval
    for value, is_inside in ((low - 1e-6, False), (low, True), (high, True), (high + 1e-6, False)):
        shifted = sums - value * weights
        shifted[np.abs(shifted) < 1e-9] = 0
        assert (sign_flip(shifted, weights).p > 0.05) == is_inside


@pytest.mark.parametrize("size", [16, 17, 33, 1500])
def test_sampled_flips_agree_with_scipy_within_sampling_error(size):
    sums = np.random.default_rng(size).normal(0, 1, size)
    sums += 1.5 / np.sqrt(size) - sums.mean()
    found, expected = sign_flip(sums, np.ones(size)), scipy_p(sums, 2**17 if size < 99 else 9999)
    assert found.is_exact == (size <= 16)
    assert found.p == pytest.approx(expected, abs=1e-12 if size <= 16 else 4 * np.sqrt(2 * expected / 9999))


def test_the_ends_of_the_scale():
    assert sign_flip(np.ones(5), np.ones(5)) is None
    assert [sign_flip(np.ones(size), np.ones(size)).p for size in (6, 99)] == [2 / 64, 1 / 10_000]
    assert sign_flip(np.zeros(8), np.ones(8)).p == 1


def test_the_published_speakers(published):
    rows = list(csv.DictReader((published / "lrs2id_wer_by_speaker.csv").open()))
    sizes, before, after = (
        np.array([float(row[key]) for row in rows])
        for key in ("utterances", "baseline", "memory_static_dynamic")
    )
    test = paired_t_test(before, after)
    assert (round(test.t, 4), round(test.p, 4)) == (1.7422, 0.1155)
    assert sign_flip(sizes * (before - after), sizes).p == pytest.approx(scipy_p(sizes * (before - after)))


@pytest.mark.parametrize("spread", [0, 2, 5])
def test_false_positives_at_the_sizes_of_lrs2_id(spread):
    assert 3.5 < trials.false_positives(spread) <= 6


def test_coverage_at_the_sizes_of_lrs2_id():
    covered, width = trials.coverage()
    assert covered >= 93
    assert 15 < width < 30
