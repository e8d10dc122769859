import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from rlexp.analysis.across import aggregate, profile
from rlexp.analysis.inference import holm, improvement, permutation_p, seeds_needed
from rlexp.analysis.statistics import area, drawdown, estimate, first_reach, jitter
from rlexp.analysis.verdicts import Verdicts

RETURNS = {
    "normal": lambda random, shape: random.standard_normal(shape),
    "skewed": lambda random, shape: random.lognormal(0, 1, shape),
    "two peaks": lambda random, shape: random.normal(8 * (random.random(shape) < 0.5)),
    "rare collapse": lambda random, shape: random.normal(20 * (random.random(shape) < 0.8)),
    "ceiling": lambda random, shape: random.normal(500, 80, shape).clip(max=500),
}
samples = st.lists(st.integers(0, 6), min_size=2, max_size=6).map(lambda x: np.array(x, float))


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30))
def test_the_middle_is_scipys_trimmed_mean(scores):
    middle, low, high = estimate(np.array(scores))
    assert middle == pytest.approx(scipy.stats.trim_mean(scores, 0.25), abs=1e-6)
    assert np.isnan(low) if len(scores) < 5 else low - 1e-6 <= middle <= high + 1e-6


def test_the_interval_is_the_percentile_bootstrap_at_each_point():
    curves = np.random.default_rng(1).exponential(size=(12, 3))
    plain = scipy.stats.bootstrap(
        (curves,),
        lambda sample, axis: scipy.stats.trim_mean(sample, 0.25, axis),
        method="percentile",
        rng=0,
    )
    np.testing.assert_allclose(estimate(curves)[1:], plain.confidence_interval, rtol=0.08)


def test_the_area_is_a_mean_height_up_to_the_horizon():
    steps, returns = np.array([0.0, 10, 40]), np.array([0.0, 10, 10])
    assert [area(steps, returns, horizon) for horizon in (5, 20, 100)] == [2.5, 7.5, 9.5]


@pytest.mark.parametrize("shape", RETURNS)
def test_intervals_cover_the_truth_with_ten_seeds(shape):
    random = np.random.default_rng(2)
    truth = scipy.stats.trim_mean(RETURNS[shape](random, 1_000_000), 0.25)
    _, low, high = estimate(RETURNS[shape](random, (10, 2000)))
    assert 0.9 <= np.mean((low <= truth) & (truth <= high)) < 0.99


def verdicts(**scores):
    own = {name: {"final": [np.array(x, float)]} for name, x in scores.items()}
    return Verdicts.of({name: x | {"area": x["final"]} for name, x in own.items()}, 21)


def test_comparisons_between_equals_seldom_name_a_winner():
    random, named = np.random.default_rng(3), 0
    for trial in range(2000):
        scores = list(RETURNS.values())[trial % len(RETURNS)](random, (2, 2, 1, 10))
        pair = {name: {"final": x[0], "area": x[1]} for name, x in zip("ab", scores, strict=True)}
        named += any(one.outcome for one in Verdicts.of(pair, 21).comparisons)
    assert 0.02 < named / 2000 <= 0.06


def test_hand_worked_comparisons():
    first, second = np.array([1.0, 3, 5]), np.array([2.0, 3])
    assert improvement([(first, second)]).middle == 3.5 / 6
    assert improvement([(first, second), (second + 9, first)]).middle == (3.5 / 6 + 1) / 2
    apart = (np.arange(5.0), np.arange(5.0) + 9)
    assert permutation_p([apart]) == 2 / 252
    assert permutation_p([(first[:2] + 9, second)] * 2) == 2 / 36
    assert holm(np.array([0.04, 0.01, 0.03]), 3).tolist() == pytest.approx([0.06, 0.03, 0.06])
    assert holm(np.array([0.01, 0.4]), 4).tolist() == [0.04, 1]
    assert [seeds_needed(family) for family in (2, 6, 12, 20, 30)] == [5, 5, 6, 6, 7]


@given(samples, samples)
def test_the_permutation_test_is_scipys_on_mann_and_whitneys_statistic(first, second):
    test = scipy.stats.mannwhitneyu
    assert improvement([(first, second)]).middle * first.size * second.size == pytest.approx(
        test(first, second, method="exact").statistic
    )

    def distance(a, b, axis):
        return np.abs(test(a, b, axis=axis, method="asymptotic")[0] - first.size * second.size / 2)

    plain = scipy.stats.permutation_test((first, second), distance, alternative="greater")
    assert permutation_p([(first, second)]) == pytest.approx(plain.pvalue)


def test_random_relabellings_come_near_the_exact_test():
    first, second = np.random.default_rng(4).normal([[0], [0.6]], 1, (2, 20))
    exact = scipy.stats.mannwhitneyu(first, second, method="exact").pvalue
    assert permutation_p([(first, second)]) == pytest.approx(exact, abs=0.004)


def test_verdicts_are_plain_words():
    low, high = np.arange(6), np.arange(6) + 10
    found = verdicts(a=high, b=high + 0.5, c=low, d=[99])
    assert found.ranks() == {"a": "1=", "b": "1=", "c": "3"}
    assert [one.verdict for one in found.comparisons[:3]] == [
        "These seeds cannot tell a and b apart in final score.",
        "a beats c in final score.",
        "Too few seeds to compare a and d: each needs 5.",
    ]
    crowd = verdicts(**{name: np.arange(5) + 10 * at for at, name in enumerate("abcd")})
    assert crowd.summary()[-1] == "With 12 tests, a winner takes at least 6 seeds of each."


def test_hand_worked_aggregates_weigh_tasks_equally():
    tasks = [np.array([0.0, 1, 2, 3]), np.array([4.0, 5, 6, 43]), np.array([7.0, 7, 8, 8])]
    middles = [aggregate(tasks, name).middle for name in ("iqm", "mean", "median")]
    assert middles == pytest.approx([32 / 6, 23.5 / 3, 7.5])
    assert np.isnan(aggregate(tasks, "iqm").low)
    assert profile(tasks, np.array([-1, 3, 7.5])).middle == pytest.approx([1, 2 / 3, 1 / 4])
    assert aggregate([np.zeros(50), np.ones(5)], "iqm") == (0.5, 0.5, 0.5)


def test_the_stratified_bootstrap_is_a_plain_loop():
    random = np.random.default_rng(5)
    tasks = [random.normal(centre, 1, 8) for centre in (0, 1, 9)]
    drawn = [random.choice(scores, (20_000, 8)) for scores in tasks]
    plain = np.quantile(scipy.stats.trim_mean(np.hstack(drawn), 0.25, 1), [0.025, 0.975])
    assert aggregate(tasks, "iqm")[1:] == pytest.approx(plain, abs=0.05)
    wins = (drawn[0][:, :, None] > drawn[1][:, None]).mean(axis=(1, 2))
    plain = np.quantile(wins, [0.025, 0.975])
    assert improvement([(tasks[0], tasks[1])])[1:] == pytest.approx(plain, abs=0.035)


def test_hand_worked_curves():
    curve = np.array([0.0, 4, 1, 5, 3, 9])
    assert (drawdown(curve), jitter(curve), jitter(np.arange(9.0))) == (3, 6, 0)
    assert [first_reach(np.arange(6.0), curve, x) for x in (4, 4.5, 10)] == [1, 3, np.inf]
