"""GPTD and GP-Sarsa (Engel, Mannor and Meir, 2005): a posterior over the value function."""

from typing import Literal, Unpack

import numpy as np
from scipy.linalg import solveh_banded

from rlexp.agents.batch_agent import BatchAgent, BatchSettings
from rlexp.agents.task import Task
from rlexp.arrays import Doubles2, Floats2, Ints1, Ints2, State
from rlexp.core import Positive, UsageError, nest, predict_member
from rlexp.features.dictionary import Dictionary
from rlexp.memory import require_memory
from rlexp.networks.posterior import Posterior


class GaussianProcess(BatchAgent):
    """r = HV + noise, where a row of H is 1 at a state and −γ at its successor.

    The noise has covariance σ²HHᵀ for stochastic transitions, and σ²I for deterministic ones. V
    lives in the span of the dictionary, so the posterior is that of a linear model.
    """

    def __init__(
        self,
        task: Task,
        *,
        prior_std: Positive,
        noise_std: Positive,
        transitions: Literal["stochastic", "deterministic"],
        **settings: Unpack[BatchSettings],
    ) -> None:
        if settings.get("behaviour") or settings.get("epsilon"):
            raise UsageError("algorithm=gptd is on-policy. For another behaviour use kernel_lstd.")
        super().__init__(task, "value_std", "features_used", **settings)
        if not isinstance(self.linear.features, Dictionary):
            raise UsageError("A Gaussian process needs a kernel. Use network=kernel.")
        size = 32 * self.storage.capacity * self.linear.parameters.shape[1]
        require_memory(size, "The posterior", "Lower algorithm.capacity or network.capacity.")
        self.dictionary = self.linear.features
        self.posterior = Posterior(self.values, self.linear, prior_std)
        self.policy = self.goal.policy(self.posterior, {"prior_std": prior_std})
        self.prior_std = prior_std
        self.noise_std = noise_std
        self.correlated = transitions == "stochastic"

    def refit(self, chosen: Ints1, kept: int) -> None:
        for member in np.flatnonzero(chosen).tolist():
            new = self.storage.of_member(member, kept, since=self.fitted[member])
            self.dictionary.grow(member, new.observation)
            self.dictionary.grow(member, new.next_observation[new.discount > 0])
            self.infer(member, kept)

    def infer(self, member: int, kept: int) -> None:
        batch = self.storage.of_member(member, kept)
        count = int(self.dictionary.counts[member, 0])
        root = self.prior_std * self.dictionary.roots[member, :count, :count]
        columns, linked = self.goal.columns(batch.action), ~batch.ended
        linked[-1] = False
        # Where the batch does not say which action came next, it is taken to be the greedy one.
        next_columns = np.roll(columns, -1)
        beyond = predict_member(self.values, member, batch.next_observation[~linked])
        next_columns[~linked] = beyond.argmax(axis=1)

        design = self.whitened(member, root, batch.observation, columns)
        design -= batch.discount[:, None] * self.whitened(
            member, root, batch.next_observation, next_columns
        )
        discount = batch.discount.astype(float) * self.correlated
        bands = self.noise_std**2 * np.stack([1 + discount**2, -discount * linked])
        weighed = solveh_banded(bands[: len(design)], design, lower=True, check_finite=False)
        covariance = np.linalg.inv(np.eye(design.shape[1]) + design.T @ weighed)
        means = covariance @ (weighed.T @ batch.reward)

        for output in range(self.goal.outputs):
            block = slice(output * count, (output + 1) * count)
            self.linear.weights[member, output, :count] = root.T @ means[block]
            explained = np.eye(count) - covariance[block, block]
            self.posterior.explained[member, output, :count, :count] = root.T @ explained @ root
        spread = np.sqrt(self.posterior.variances(member, batch.observation[-256:])).mean()
        self.averages.totals[member] += spread, count, 1

    def whitened(
        self, member: int, root: Doubles2, observations: Floats2, columns: Ints2
    ) -> Doubles2:
        """Features under which the prior over weights is N(0, I), in their output's block."""
        features = np.zeros((len(observations), self.goal.outputs, len(root)))
        likeness = self.dictionary.of_member(member, observations)[:, : len(root)]
        features[np.arange(len(features)), columns] = likeness @ root.T
        return features.reshape(len(features), -1)

    def state(self) -> State:
        return super().state() | nest(posterior=self.posterior)
