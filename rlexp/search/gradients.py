"""Ascent on a gradient that is estimated from the scores of nearby points."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le
from scipy.optimize import BFGS

from rlexp.arrays import Doubles1, Doubles2, State
from rlexp.compiled.optimizers import ascend
from rlexp.core import Count, Fraction, Positive
from rlexp.optimizer import METHODS_AND_MOMENTS, OptimizerName
from rlexp.search.method import ranked, require_small


@dataclass
class _Differences:
    """Central differences along each coordinate, or along so many random `directions`."""

    directions: Count | None
    perturbation: Positive
    lr: Positive
    lr_decay: Fraction

    def most_candidates(self, size: int) -> int:
        return 2 * (self.directions or size)

    def ask(self, memory: State, random: np.random.Generator) -> Doubles2:
        point = memory["point"]
        if self.directions:
            moves = self.perturbation * random.standard_normal((self.directions, len(point)))
        else:
            moves = self.perturbation * np.eye(len(point))
        return np.vstack([point + moves, point - moves])

    def gradient(self, candidates: Doubles2, scores: Doubles1) -> Doubles1:
        """Σ u · (J(θ + εu) − J(θ − εu)) / 2ε. Random u have E[uuᵀ] = I, so theirs is a mean."""
        half = len(scores) // 2
        rises, runs = scores[:half] - scores[half:], candidates[:half] - candidates[half:]
        gradient: Doubles1 = rises @ runs / (2 * self.perturbation) ** 2 / (self.directions or 1)
        return gradient

    def rate(self, progress: float) -> float:
        return self.lr * (1 - self.lr_decay * progress)


@dataclass
class FiniteDifference(_Differences):
    """Plain gradient ascent."""

    optimizer: OptimizerName

    def start(self, point: Doubles1) -> State:
        moments = np.zeros((METHODS_AND_MOMENTS[self.optimizer][1], len(point)), np.float32)
        return {"point": point.astype(np.float32), "moments": moments, "count": np.array(0)}

    def tell(self, memory: State, candidates: Doubles2, scores: Doubles1, progress: float) -> bool:
        memory["count"] += 1
        gradient = self.gradient(candidates, scores).astype(np.float32)
        stepping = (int(memory["count"]), METHODS_AND_MOMENTS[self.optimizer][0])
        ascend(memory["point"], gradient, memory["moments"], *stepping, self.rate(progress), np.inf)
        return False


@dataclass
class _LineSearch(_Differences):
    """Rounds alternate: one finds a direction, and the next tries steps along it, all at once.

    Both play the same episodes, on which the score is an ordinary function (Ng and Jordan, 2000).
    A subclass adds `direction`.
    """

    line_steps: Annotated[Count, Ge(2), Le(50)]

    def most_candidates(self, size: int) -> int:
        return max(super().most_candidates(size), 1 + self.line_steps)

    def start(self, point: Doubles1) -> State:
        lasts = {name: np.zeros_like(point) for name in ("gradient", "direction", "step")}
        return {"point": point, "longest": np.array(0.0)} | lasts

    def direction(self, memory: State, gradient: Doubles1) -> Doubles1:
        """From the new gradient and the last gradient, direction and step, which is not zero."""
        raise NotImplementedError

    def ask(self, memory: State, random: np.random.Generator) -> Doubles2:
        if not memory["longest"]:
            return super().ask(memory, random)
        candidates: Doubles2 = memory["point"] + np.outer(self._shares(), _longest_step(memory))
        return candidates

    def tell(self, memory: State, candidates: Doubles2, scores: Doubles1, progress: float) -> bool:
        if memory["longest"]:
            memory["step"][:] = _peak(self._shares(), scores) * _longest_step(memory)
            memory["point"] += memory["step"]
            memory["longest"][...] = 0
            return False
        gradient = self.gradient(candidates, scores)
        direction = self.direction(memory, gradient) if memory["step"].any() else gradient
        memory["direction"][:] = direction if direction @ gradient > 0 else gradient
        memory["gradient"][:], memory["step"][:] = gradient, 0
        memory["longest"][...] = self.rate(progress) * gradient.any()
        return bool(memory["longest"])

    def _shares(self) -> Doubles1:
        return np.append(0.0, 0.5 ** np.arange(self.line_steps)[::-1])


class ConjugateGradient(_LineSearch):
    """Polak and Ribière's directions, with a restart where their β is negative."""

    def direction(self, memory: State, gradient: Doubles1) -> Doubles1:
        last = memory["gradient"]
        beta = max(gradient @ (gradient - last) / (last @ last), 0)
        direction: Doubles1 = gradient + beta * memory["direction"]
        return direction


class QuasiNewton(_LineSearch):
    """SciPy's BFGS estimate of the inverse Hessian, of the score negated."""

    def most_candidates(self, size: int) -> int:
        require_small(size, "algorithm=conjugate_gradient")
        return super().most_candidates(size)

    def start(self, point: Doubles1) -> State:
        return super().start(point) | {"inverse": np.zeros((len(point), len(point)))}

    def direction(self, memory: State, gradient: Doubles1) -> Doubles1:
        inverse, fall = memory["inverse"], memory["gradient"] - gradient
        if fall.any():
            estimate = BFGS(init_scale=inverse if inverse.any() else "auto")
            estimate.initialize(len(gradient), "inv_hess")
            estimate.update(memory["step"], fall)
            inverse[:] = estimate.get_matrix()
        direction: Doubles1 = inverse @ gradient
        return direction


def _longest_step(memory: State) -> Doubles1:
    step: Doubles1 = memory["longest"] * memory["direction"] / np.linalg.norm(memory["direction"])
    return step


def _peak(places: Doubles1, scores: Doubles1) -> float:
    """The top of the parabola through the best place and its neighbours, kept between them."""
    best = ranked(scores)[0]
    first = min(max(best - 1, 0), len(places) - 3)
    near = places[first : first + 3]
    slopes = np.diff(scores[first : first + 3]) / np.diff(near)
    if slopes[1] >= slopes[0] or scores[best] == scores[ranked(scores)[1]]:
        return float(places[best])
    middles = (near[1:] + near[:-1]) / 2
    top = middles[0] + slopes[0] * (middles[1] - middles[0]) / (slopes[0] - slopes[1])
    return float(np.clip(top, near[0], near[2]))
