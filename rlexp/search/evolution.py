"""Methods that improve a population of points, or the distribution that it is drawn from."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge
from cmaes import CMA, SepCMA

from rlexp.arrays import Doubles1, Doubles2, State
from rlexp.core import Count, NotNegative, Positive, UsageError
from rlexp.search.method import ranked, require_small

CMA_FIELDS = ("_mean", "_sigma", "_C", "_p_sigma", "_pc", "_g")
"""All that one generation of the library's optimiser hands to the next."""


@dataclass
class _Selective:
    population: Count
    elites: Count
    scale: Positive

    def most_candidates(self, size: int) -> int:
        if self.elites >= self.population:
            raise UsageError("algorithm.elites must be below algorithm.population. Lower it.")
        return self.population


@dataclass
class Genetic(_Selective):
    """Elites live on. Each child has a uniform mix of two tournament winners' genes, mutated."""

    tournament: Count
    mutation: Positive

    def start(self, point: Doubles1) -> State:
        parents = np.tile(point, (self.population, 1))
        return {"point": point, "parents": parents, "spread": np.array(self.scale)}

    def ask(self, memory: State, random: np.random.Generator) -> Doubles2:
        parents, children = memory["parents"], self.population - self.elites
        # Parents are ranked, so a tournament's winner is its lowest number.
        winners = random.integers(self.population, size=(self.tournament, 2, children)).min(axis=0)
        shape = (children, parents.shape[1])
        genes = np.where(random.random(shape) < 0.5, *parents[winners])
        mutated = genes + memory["spread"] * random.standard_normal(shape)
        return np.vstack([parents[: self.elites], mutated])

    def tell(self, memory: State, candidates: Doubles2, scores: Doubles1, progress: float) -> bool:
        memory["parents"][:] = candidates[ranked(scores)]
        memory["point"][:] = memory["parents"][0]
        memory["spread"][...] = self.mutation
        return False


@dataclass
class CrossEntropy(_Selective):
    """A diagonal Gaussian is fitted to the elites.

    Added noise that fades over the run keeps it from shrinking too soon (Szita and Lőrincz, 2006).
    """

    noise: NotNegative

    def start(self, point: Doubles1) -> State:
        return {"point": point, "std": np.full(len(point), self.scale)}

    def ask(self, memory: State, random: np.random.Generator) -> Doubles2:
        draws = random.standard_normal((self.population, len(memory["point"])))
        candidates: Doubles2 = memory["point"] + memory["std"] * draws
        return candidates

    def tell(self, memory: State, candidates: Doubles2, scores: Doubles1, progress: float) -> bool:
        elites = candidates[ranked(scores)[: self.elites]]
        memory["point"][:] = elites.mean(axis=0)
        memory["std"][:] = np.hypot(elites.std(axis=0), self.noise * (1 - progress))
        return False


@dataclass
class CMAES:
    """Covariance matrix adaptation (Hansen, 2016), by the `cmaes` library."""

    population: Annotated[Count, Ge(4)]
    scale: Positive
    diagonal: bool

    def most_candidates(self, size: int) -> int:
        if not self.diagonal:
            require_small(size, "algorithm.diagonal=true")
        return self.population

    def start(self, point: Doubles1) -> State:
        optimizer = self._restore({"point": point})
        return {"point": point} | {name: np.array(getattr(optimizer, name)) for name in CMA_FIELDS}

    def ask(self, memory: State, random: np.random.Generator) -> Doubles2:
        optimizer = self._restore(memory)
        optimizer.reseed_rng(int(random.integers(2**32)))
        return np.stack([optimizer.ask() for _ in range(self.population)])

    def tell(self, memory: State, candidates: Doubles2, scores: Doubles1, progress: float) -> bool:
        optimizer = self._restore(memory)
        optimizer.tell(list(zip(candidates, -scores, strict=True)))
        for name in CMA_FIELDS:
            memory[name][...] = getattr(optimizer, name)
        memory["point"][:] = optimizer.mean
        return False

    def _restore(self, memory: State) -> Any:
        kind: Any = SepCMA if self.diagonal else CMA
        optimizer = kind(
            memory["point"].copy(), self.scale, seed=0, population_size=self.population
        )
        for name in memory.keys() - {"point"}:
            setattr(optimizer, name, memory[name].copy()[()])
        return optimizer
