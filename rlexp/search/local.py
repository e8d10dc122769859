"""Methods that walk from one point or simplex to a better one."""

from dataclasses import dataclass

import numpy as np

from rlexp.arrays import Doubles1, Doubles2, State
from rlexp.core import Count, Positive
from rlexp.search.method import ranked, require_small

SCORE, REFLECT, EXPAND, CONTRACT_OUTSIDE, CONTRACT_INSIDE = range(5)

REACH = {REFLECT: 1.0, EXPAND: 2.0, CONTRACT_OUTSIDE: 0.5, CONTRACT_INSIDE: -0.5}
"""How far beyond the other vertices' centre each move looks, in distances of the worst vertex."""

COLLAPSED = 1e-3


@dataclass
class HillClimbing:
    """The incumbent plays again beside its neighbours, so that no lucky score keeps its place."""

    neighbours: Count
    scale: Positive
    final_scale: Positive

    def most_candidates(self, size: int) -> int:
        return 1 + self.neighbours

    def start(self, point: Doubles1) -> State:
        return {"point": point, "scale": np.array(self.scale)}

    def ask(self, memory: State, random: np.random.Generator) -> Doubles2:
        point = memory["point"]
        moves = memory["scale"] * random.standard_normal((self.neighbours, len(point)))
        return np.vstack([point, point + moves])

    def tell(self, memory: State, candidates: Doubles2, scores: Doubles1, progress: float) -> bool:
        memory["point"][:] = candidates[ranked(scores)[0]]
        memory["scale"][...] = self.scale * (self.final_scale / self.scale) ** progress
        return False


@dataclass
class NelderMead:
    """The simplex method (Nelder and Mead, 1965), one trial point at a time.

    Under noise a simplex fits its episodes, so all vertices play new ones every `refresh` moves.
    One that is level or has collapsed is built anew around its best vertex.
    """

    scale: Positive
    refresh: Count

    def most_candidates(self, size: int) -> int:
        require_small(size, "algorithm=cross_entropy")
        return size + 1

    def start(self, point: Doubles1) -> State:
        simplex = np.tile(point, (len(point) + 1, 1))
        numbers = {"phase": np.array(SCORE), "moves": np.array(0), "reflected": np.array(0.0)}
        return {"point": point, "simplex": simplex, "scores": np.zeros(len(simplex))} | numbers

    def ask(self, memory: State, random: np.random.Generator) -> Doubles2:
        simplex: Doubles2 = memory["simplex"]
        if memory["phase"] != SCORE:
            return _beyond(simplex, int(memory["phase"]))[None]
        if np.abs(simplex - simplex[0]).max() < COLLAPSED * self.scale:
            signs = random.choice([-1, 1], simplex.shape[1])
            simplex[1:] = simplex[0] + self.scale * np.diag(signs)
        return simplex.copy()

    def tell(self, memory: State, candidates: Doubles2, scores: Doubles1, progress: float) -> bool:
        simplex, known = memory["simplex"], memory["scores"]
        if memory["phase"] == SCORE:
            known[:], phase = scores, REFLECT
        else:
            phase = self._move(memory, candidates[0], scores[0])
        order = ranked(known)
        simplex[:], known[:] = simplex[order], known[order]
        memory["point"][:] = simplex[0]

        if known[0] == known[-1]:
            simplex[:], phase = simplex[0], SCORE
        elif phase == REFLECT and memory["moves"] >= self.refresh:
            phase = SCORE
        memory["phase"][...] = phase
        memory["moves"] *= phase != SCORE
        return phase != SCORE

    def _move(self, memory: State, trial: Doubles1, score: float) -> int:
        """Act on a trial point's score, and give the next phase."""
        simplex, known, phase = memory["simplex"], memory["scores"], memory["phase"]
        if phase == REFLECT:
            memory["reflected"][...] = score
            if score > known[0]:
                return EXPAND
            if score <= known[-2]:
                return CONTRACT_OUTSIDE if score > known[-1] else CONTRACT_INSIDE
        elif phase == EXPAND:
            if score <= memory["reflected"]:
                trial, score = _beyond(simplex, REFLECT), float(memory["reflected"])
        elif score < memory["reflected"] or score <= known[-1]:
            simplex[:] = (simplex + simplex[0]) / 2
            return SCORE
        simplex[-1], known[-1] = trial, score
        memory["moves"] += 1
        return REFLECT


def _beyond(simplex: Doubles2, move: int) -> Doubles1:
    centre = simplex[:-1].mean(axis=0)
    point: Doubles1 = centre + REACH[move] * (centre - simplex[-1])
    return point
