"""The state of wrappers survives JSON exactly, and what is no data stays with its instance."""

import json
import random
import threading
from collections import Counter, defaultdict, deque

import gymnasium
import numpy as np
import pytest
import torch
from env_examples import Moments
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from user_envs import MatchBit

from rlexp.envs.attribute_codec import NotDataError, decode_value, encode_value
from rlexp.envs.wrapper_state import WrapperStateTracker

DTYPES = st.sampled_from(["float32", "float64", "int64", "uint8", "bool"])
ARRAYS = numpy_strategies.arrays(DTYPES, numpy_strategies.array_shapes(min_dims=0, min_side=0))
LEAVES = st.none() | st.booleans() | st.integers() | st.floats()
KEYS = st.integers() | st.tuples(st.integers(), st.text(max_size=2))
VALUES = st.recursive(
    LEAVES | ARRAYS | ARRAYS.map(lambda array: array.sum()),
    lambda children: (
        st.lists(children, max_size=3)
        | st.tuples(children, children)
        | st.lists(children, max_size=3).map(lambda items: deque(items, 4))
        | st.dictionaries(KEYS, children, max_size=3)
        | st.dictionaries(KEYS, children, max_size=3).map(lambda x: defaultdict(float, x))
        | st.lists(KEYS, max_size=3).map(Counter)
    ),
    max_leaves=6,
)


def round_trip(value):
    return decode_value(json.loads(json.dumps(encode_value(value))))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(VALUES)
def test_a_value_keeps_its_types_and_contents(value):
    assert repr(round_trip(value)) == repr(value)


def test_tensors_and_generators_are_rebuilt():
    expected = (torch.tensor([0.1]), np.random.default_rng(3), random.Random(4))
    actual = round_trip(expected)
    assert actual[0].tolist() == expected[0].tolist()
    assert [x.random() for x in actual[1:]] == [x.random() for x in expected[1:]]


@pytest.mark.parametrize(
    "value", [print, "text", threading.Lock(), MatchBit(), torch.ones(1, dtype=torch.bfloat16)]
)
def test_strings_code_and_handles_are_not_data(value):
    with pytest.raises(NotDataError):
        encode_value([value])


class StatefulWrapper(gymnasium.Wrapper):
    def __init__(self, env, port):
        super().__init__(env)
        self.port, self.count, self.lock, self.handle = port, 0, threading.Lock(), None
        self.moments, self.module = Moments(), torch.nn.BatchNorm1d(2)
        self.moments.token, self.large = f"token of {port}", np.zeros(10**6)
        self.total = self.total_alias = np.zeros(2)
        self.base_array, self.log, self.cache, self.lazy = env.array, [], {}, None
        offset = 0

        def add_offset(amount):
            nonlocal offset
            offset += amount
            return offset

        self.add_offset = add_offset

    def reset(self, **kwargs):
        self.lazy = self.lazy or Moments()
        return super().reset(**kwargs)


def make_tracked_wrapper(port):
    env = MatchBit()
    env.array = np.zeros(2)
    wrapper = StatefulWrapper(env, port)
    return wrapper, WrapperStateTracker(wrapper)


def test_only_changed_numeric_leaves_move_between_instances(monkeypatch):
    monkeypatch.setenv("TOKEN", "a-long-secret")
    (source, source_tracker), (target, target_tracker) = map(make_tracked_wrapper, (1, 2))
    source.reset()
    source.count, source.late, source.handle, source.lazy.count = 5, [1.5], 7, 9
    source.moments.count, source.header, source.cache["url?a-long-secret"] = 3, "a-long-secret", 1
    source.module(torch.tensor([[1.0, 2.0], [3.0, 2.0]]))
    source.add_offset(4)
    source.log += [{"name": "a", "value": 1}, 2]
    for array in (source.total, source.base_array, source.large):
        array += 1
    text = json.dumps(source_tracker.get_state())
    assert ("secret" in text, "token" in text, len(text) < 2000) == (False, False, True)

    target_tracker.set_state(json.loads(text))
    assert (target.port, target.handle, target.moments.token) == (2, None, "token of 2")
    assert (target.count, target.late, target.moments.count, target.lazy.count) == (5, [1.5], 3, 9)
    assert (target.add_offset(0), target.total_alias.tolist()) == (4, [1, 1])
    assert target.module.running_mean.tolist() == pytest.approx([0.2, 0.2])
    assert target.base_array is target.env.array
    assert not target.base_array.any()
    target_tracker.set_state({})
    assert (target.count, target.add_offset(0), target.total.tolist()) == (0, 0, [0, 0])
