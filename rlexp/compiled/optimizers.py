"""One optimiser step on one member's flat parameters, with PyTorch's formulas and constants.

It is compiled so that a network's kernel can take the step while the gradient is still in cache.
"""

import numpy as np

from rlexp.arrays import Floats1, Floats2
from rlexp.compiled import helper, vector_kernel

SGD, RMSPROP, ADAM, CENTERED_RMSPROP, NATURE_RMSPROP = range(5)

ADAM_MEAN_DECAY = 0.9
ADAM_SQUARE_DECAY = 0.999
RMSPROP_DECAY = 0.99
EPSILON = np.float32(1e-8)

# MinAtar's centred RMSProp adds 0.01 to the root. Nature's adds it inside, to the variance of a
# gradient that is summed over a batch of 32, where ours is the mean.
CENTERED_DECAY = 0.95
OUTSIDE_ROOT, INSIDE_ROOT = 0.01, 0.01 / 32**2


@helper
def _blend(average: float, sample: float, decay: float) -> float:
    blended = np.float32(decay) * average + np.float32(1 - decay) * sample
    # The moments of a dead ReLU unit decay into denormal numbers, which some CPUs handle slowly.
    return np.float32(0) if abs(blended) < np.float32(1e-30) else blended  # type: ignore[return-value]


@vector_kernel
def ascend(
    parameters: Floats1,
    gradient: Floats1,
    moments: Floats2,
    count: int,
    method: int,
    lr: float,
    max_norm: float,
) -> None:
    """Take step number `count` up `gradient`, after shrinking it to a length of `max_norm`."""
    scale = np.float32(1)
    if max_norm < np.inf:
        squares = np.float32(0)
        for index in range(len(gradient)):
            squares += gradient[index] * gradient[index]
        scale = np.float32(min(1.0, max_norm / (np.sqrt(squares) + 1e-6)))

    if method == SGD:
        rate = np.float32(lr) * scale
        for index in range(len(gradient)):
            parameters[index] += rate * gradient[index]
    elif method == RMSPROP:
        rate, square = np.float32(lr), moments[0]
        for index in range(len(gradient)):
            slope = scale * gradient[index]
            square[index] = _blend(square[index], slope * slope, RMSPROP_DECAY)
            parameters[index] += rate * slope / (np.sqrt(square[index]) + EPSILON)
    elif method != ADAM:
        inside = np.float32(INSIDE_ROOT if method == NATURE_RMSPROP else 0)
        outside = np.float32(0 if method == NATURE_RMSPROP else OUTSIDE_ROOT)
        rate, mean, square = np.float32(lr), moments[0], moments[1]
        for index in range(len(gradient)):
            slope = scale * gradient[index]
            new_mean = _blend(mean[index], slope, CENTERED_DECAY)
            new_square = _blend(square[index], slope * slope, CENTERED_DECAY)
            mean[index], square[index] = new_mean, new_square
            variance = abs(new_square - new_mean * new_mean)  # Rounding can make it negative.
            parameters[index] += rate * slope / (np.sqrt(variance + inside) + outside)
    else:
        rate = np.float32(lr / (1 - ADAM_MEAN_DECAY**count))
        unbias = np.float32(1 / np.sqrt(1 - ADAM_SQUARE_DECAY**count))
        mean, square = moments[0], moments[1]
        for index in range(len(gradient)):
            slope = scale * gradient[index]
            new_mean = _blend(mean[index], slope, ADAM_MEAN_DECAY)
            new_square = _blend(square[index], slope * slope, ADAM_SQUARE_DECAY)
            mean[index], square[index] = new_mean, new_square
            parameters[index] += rate * new_mean / (np.sqrt(new_square) * unbias + EPSILON)


@vector_kernel
def move_towards(parameters: Floats2, source: Floats2, rate: float) -> None:
    """Polyak averaging. A rate of one is an exact copy."""
    keep, take = np.float32(1 - rate), np.float32(rate)
    for member in range(parameters.shape[0]):
        for index in range(parameters.shape[1]):
            kept = np.float32(0) if rate == 1 else keep * parameters[member, index]
            parameters[member, index] = kept + take * source[member, index]
