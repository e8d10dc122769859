import os
import subprocess
import sys

import numpy as np
from helpers import TESTS, floats
from hypothesis import given, settings
from hypothesis import strategies as st

from rlexp.compiled.products import MARKS, ROOM, multiply, padded

SIZES = st.sampled_from([1, 2, 7, 8, 9, 17, 31, 33, 63, 64, 65, 128, 200, 257, 300])


def product(left, right, start, out):
    multiply(left, right, start, out, np.zeros(ROOM, np.float32), np.zeros(MARKS, np.int64))
    return out


@settings(max_examples=300)
@given(SIZES, SIZES, SIZES, *[st.booleans()] * 3, st.sampled_from([-9, 0, 9]))
def test_agrees_with_numpy(rows, depth, width, flip_left, flip_right, accumulate, floor):
    width = padded(width)
    left = floats(depth, rows).T if flip_left else floats(rows, depth)
    left[left < floor] = 0
    right = floats(width, padded(depth), seed=1).T[:depth] if flip_right else floats(depth, width)
    framed = floats(rows + 2, width + 16, seed=2)
    out = framed[1:-1, 8:-8]
    start = out if accumulate else floats(1, width, seed=3)
    expected = framed.copy()
    expected[1:-1, 8:-8] = start + left.astype(float) @ right
    product(left, right, start, out)
    np.testing.assert_allclose(framed, expected, atol=3e-4, rtol=1e-5)


@given(SIZES, SIZES, SIZES)
def test_a_row_has_the_same_bits_in_any_batch(rows, depth, width):
    left, right = floats(rows, depth).clip(0), floats(depth, padded(width), seed=1)
    start = floats(1, padded(width))
    whole = product(left, right, start, floats(rows, padded(width)))
    alone = product(left[-1:], right, start, floats(1, padded(width)))
    assert whole[-1].tobytes() == alone.tobytes()


@given(SIZES, SIZES, st.booleans())
def test_nan_is_not_skipped_as_a_zero(depth, width, flip):
    left = np.zeros((3, depth), np.float32, order="F" if flip else "C")
    left[1, -1] = np.nan
    right = floats(depth, padded(width))
    out = product(left, right, right[:1], floats(3, padded(width)))
    assert np.isnan(out).all(axis=1).tolist() == [False, True, False]


def test_the_strips_for_avx512_are_right_on_any_cpu(tmp_path):
    """LLVM splits a vector that is too wide for this CPU, so the same code can be run here."""
    script = (
        "import rlexp.compiled.vectors as vectors; vectors.WIDEST = 128\n"
        "import conftest, test_products, test_gates\n"
        "test_products.test_agrees_with_numpy(); test_gates.test_gradients_are_autograds()"
    )
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=TESTS, env=variables, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
