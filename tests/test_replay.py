import numpy as np
import pytest
from helpers import transition, vector_spec
from hypothesis import given
from hypothesis import strategies as st

from rlexp.compiled.random import make_streams
from rlexp.core import UsageError
from rlexp.replay.latest import NoReplay
from rlexp.replay.prioritized import PrioritizedReplay
from rlexp.replay.ranking import Ranking
from rlexp.replay.storage import Storage
from rlexp.replay.sum_tree import SumTree
from rlexp.replay.uniform import UniformReplay


def read(storage, slots, step):
    batch = storage.empty_batch(len(slots))
    batch.slot[0] = slots
    storage.read(batch, step)
    fields = (batch.reward, batch.discount, batch.next_observation)
    return list(zip(*(field.ravel().tolist() for field in fields), strict=True))


@pytest.mark.parametrize("earlier", [0, 3, 4, 13])
@pytest.mark.parametrize("terminated", [False, True])
def test_n_step_returns_stop_at_the_episodes_end(earlier, terminated):
    storage = Storage(vector_spec(), 1, capacity=6, n_step=3, gamma=0.5)
    steps = [transition(-9, 100, truncated=True)] * earlier
    steps += [transition(0, 1), transition(1, 2), transition(2, 4)]
    steps += [transition(3, 8, terminated, not terminated), transition(50, 100)]
    for step, item in enumerate(steps, start=1):
        storage.add(item, step)
    got = read(storage, [earlier % 6, (earlier + 2) % 6], len(steps))
    assert got == [(3, 0.125, 3), (8, 0 if terminated else 0.25, 4)]


@given(
    st.lists(st.tuples(st.integers(-4, 4), st.sampled_from("---TL")), min_size=1, max_size=40),
    st.integers(1, 12),
    st.integers(1, 15),
)
def test_storage_agrees_with_a_list(history, capacity, n_step):
    storage = Storage(vector_spec(), 1, capacity, n_step, gamma=0.5)
    for time, (reward, end) in enumerate(history):
        storage.add(transition(time, reward, end == "T", end == "L"), time + 1)
    for time in range(max(0, len(history) - capacity), len(history)):
        taken = []
        for reward, end in history[time : time + n_step]:
            taken.append(reward * 0.5 ** len(taken))
            if end != "-":
                break
        expected = (sum(taken), 0 if end == "T" else 0.5 ** len(taken), time + len(taken))
        assert read(storage, [time % capacity], len(history)) == [expected]


def fill(buffer, count):
    for time in range(count):
        buffer.add(transition(time), time + 1)
    return buffer


@pytest.mark.parametrize(("count", "kept"), [(3, [0, 1, 2]), (7, [2, 3, 4, 5, 6])])
def test_uniform_replay_draws_evenly_from_what_it_holds(count, kept):
    buffer = fill(UniformReplay(vector_spec(), [0], 99, 30_000, 1, 0.9, capacity=5), count)
    states, counts = np.unique(buffer.sample(count).observation, return_counts=True)
    assert states.tolist() == kept
    np.testing.assert_allclose(counts / 30_000, 1 / len(kept), atol=0.01)


def test_no_replay_gives_each_transition_once():
    buffer, seen = NoReplay(vector_spec(), [0], train_period=3, n_step=2, gamma=0.5), []
    for step in range(1, 13):
        buffer.add(transition(step, 1), step)
        if step > 3 and step % 3 == 0:
            batch = buffer.sample(step)
            seen += batch.observation.ravel().tolist()
            assert batch.reward.tolist() == [[1.5] * 3]
    assert sorted(seen) == list(range(3, 12))


def prioritized(variant, capacity, batch_size, alpha=0.5, beta=1.0, total_steps=10**6):
    settings = (capacity, variant, alpha, beta, 1.0, 1e-12)
    return PrioritizedReplay(vector_spec(), [0], total_steps, batch_size, 1, 0.9, *settings)


def prioritize(buffer, slots, errors):
    batch = buffer.batch._replace(slot=np.array([slots]))
    buffer.reprioritize(batch, np.array([errors], np.float32), 0)


def shares_and_weights(buffer, step):
    batch = buffer.sample(step)
    _, first, counts = np.unique(batch.slot, return_index=True, return_counts=True)
    return counts / counts.sum(), batch.weight[0, first]


def test_proportional_probabilities_and_weights():
    buffer = fill(prioritized("proportional", 10, 14_000), 4)
    prioritize(buffer, [0, 1, 2, 3], [1, -4, 9, -16])
    shares, weights = shares_and_weights(buffer, 4)
    np.testing.assert_allclose(shares, [0.1, 0.2, 0.3, 0.4], atol=2e-4)
    np.testing.assert_allclose(weights, [1, 1 / 2, 1 / 3, 1 / 4], rtol=1e-6)
    buffer.add(transition(4), 5)
    assert shares_and_weights(buffer, 5)[0][4] == pytest.approx(4 / 14, abs=2e-4)


def test_rank_probabilities_and_weights():
    buffer = fill(prioritized("rank", 10, 25_000, alpha=1.0), 4)
    prioritize(buffer, [0, 1, 2, 3], [3, -1000, 1, 2])
    shares, weights = shares_and_weights(buffer, 4)
    np.testing.assert_allclose(shares, np.array([6, 12, 3, 4]) / 25, atol=2e-4)
    np.testing.assert_allclose(weights, [2 / 4, 1 / 4, 1, 3 / 4], rtol=1e-6)


def test_beta_is_annealed():
    buffer = fill(prioritized("proportional", 2, 50, alpha=1.0, beta=0.0, total_steps=100), 2)
    prioritize(buffer, [0, 1], [1, 16])
    assert [shares_and_weights(buffer, step)[1][1] for step in (25, 100)] == [1 / 2, 1 / 16]


@pytest.mark.parametrize("variant", ["proportional", "rank"])
def test_wild_priorities_never_lead_to_an_empty_slot(variant):
    buffer, random = fill(prioritized(variant, 1000, 500, alpha=1.0), 37), np.random.default_rng(0)
    for _ in range(2000):
        prioritize(buffer, random.integers(37, size=50), 10 ** random.uniform(-8, 8, 50))
        batch = buffer.sample(37)
        assert batch.slot.max() < 37
        assert ((batch.weight > 0) & (batch.weight <= 1)).all()
    prioritize(buffer, range(37), [np.nan, np.inf, *[1e-8] * 35])
    assert np.isfinite(buffer.sample(37).weight).all()
    prioritize(buffer, range(37), [1e-8] * 37)
    assert len(np.unique(buffer.sample(37).slot)) == 37


@pytest.mark.parametrize("kind", [SumTree, Ranking])
@given(capacity=st.sampled_from([1, 2, 8, 9, 64, 65, 600]), seed=st.integers(0, 999))
def test_priorities_agree_with_a_plain_array(kind, capacity, seed):
    random = np.random.default_rng(seed)
    structure, plain = kind(1, capacity, 0.7), np.zeros(capacity)
    filled = int(random.integers(1, capacity + 1))
    for slots in [np.arange(filled), *random.integers(filled, size=(30, 20))]:
        priorities = random.integers(1, 400, len(slots)) / 8
        structure.set(slots[None], priorities[None])
        for slot, priority in zip(slots, priorities, strict=True):
            plain[slot] = priority

    plain = plain[:filled]
    if kind is Ranking:
        plain = 1 / (1 + np.argsort(np.argsort(-plain, kind="stable")))
    chances = plain**0.7 / np.sum(plain**0.7)
    batch = Storage(vector_spec(), 1, 1, 1, 1.0).empty_batch(20_000)
    structure.draw(make_streams([seed], "test"), filled, 0.5, batch)
    # One draw from each stratum leaves every count within two of its expectation.
    np.testing.assert_allclose(
        np.bincount(batch.slot[0], minlength=filled), 20_000 * chances, atol=2
    )
    weights = (filled * chances) ** -0.5
    np.testing.assert_allclose(
        batch.weight[0], weights[batch.slot[0]] / weights[batch.slot[0]].max(), rtol=1e-5
    )


@pytest.mark.parametrize("trend", [-1, 0, 1])
@given(capacity=st.sampled_from([47, 48, 96, 767, 768, 5000]), seed=st.integers(0, 999))
def test_ranks_stay_exact_when_priorities_crowd_into_one_place(trend, capacity, seed):
    random, ranking, plain = np.random.default_rng(seed), Ranking(1, capacity, 0), np.ones(capacity)
    slots = np.concatenate([np.arange(capacity), random.integers(capacity, size=2 * capacity)])
    priorities = 20_000.0 + trend * np.arange(len(slots))
    for part in np.array_split(np.arange(len(slots)), 30):
        ranking.set(slots[None, part], priorities[None, part])
        plain[slots[part]] = priorities[part]
    # With α = 0 and as many strata as slots, a batch lists them by rank.
    batch = Storage(vector_spec(), 1, 1, 1, 1.0).empty_batch(capacity)
    ranking.draw(make_streams([seed], "test"), capacity, 0.5, batch)
    assert batch.slot[0].tolist() == np.argsort(-plain, kind="stable").tolist()


def test_a_buffer_beyond_memory_is_refused_with_its_size():
    with pytest.raises(UsageError, match=r"needs 24,000\.0 GB.*Lower buffer\.capacity"):
        UniformReplay(vector_spec(), [0], 10**12, 32, 1, 0.9, capacity=10**12)


@pytest.mark.parametrize("variant", ["proportional", "rank"])
def test_one_error_near_zero_does_not_shrink_every_step(variant):
    buffer = fill(prioritized(variant, 1000, 32), 1000)
    prioritize(buffer, range(1000), [0] + [1] * 999)
    weights = buffer.sample(1000).weight
    assert weights.max() == 1
    assert weights.mean() > 0.5
