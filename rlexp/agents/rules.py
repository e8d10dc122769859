"""Learning rules: from outputs and experience to the error whose `error · ∇output` is ascended.

A rule knows no network. It adds its diagnostics to `totals`, whose last column counts them.
"""

import numpy as np

from rlexp.arrays import Doubles2, Flags2, Floats2, Floats3, Ints1, Ints2
from rlexp.compiled import kernel


@kernel
def q_targets(reward: Floats2, discount: Floats2, select: Floats3, evaluate: Floats3) -> Floats2:
    """r + γ · evaluate(s′, argmax select(s′, ·)), from action values `[member, row, action]`.

    With one network in both places this is Q-learning (Watkins, 1989). With the online network
    selecting and the target evaluating it is Double DQN (van Hasselt et al., 2016).
    """
    targets = np.empty_like(reward)
    for member in range(select.shape[0]):
        for row in range(select.shape[1]):
            largest, best = select[member, row, 0], 0
            for action in range(1, select.shape[2]):  # With no branch for a CPU to guess wrong.
                best += (action - best) * (select[member, row, action] > largest)
                largest = max(largest, select[member, row, action])
            value = evaluate[member, row, np.uint64(best)]
            # A terminal observation may hold anything, and 0 · NaN is NaN.
            future = discount[member, row] * value if discount[member, row] else np.float32(0)
            targets[member, row] = reward[member, row] + future
    return targets


@kernel
def sampled_targets(reward: Floats2, discount: Floats2, actions: Ints2, values: Floats3) -> Floats2:
    """r + γ Q(s′, a′) for the action that will be taken: Sarsa (Rummery and Niranjan, 1994)."""
    targets = reward.copy()
    for member in range(len(reward)):
        for row in range(reward.shape[1]):
            if discount[member, row]:
                targets[member, row] += (
                    discount[member, row] * values[member, row, actions[member, row]]
                )
    return targets


@kernel
def expected_targets(
    reward: Floats2, discount: Floats2, chances: Floats3, values: Floats3
) -> Floats2:
    """r + γ Σ π(a′ | s′) Q(s′, a′): Expected Sarsa, and with a single output TD(0)."""
    targets = reward.copy()
    for member in range(len(reward)):
        for row in range(reward.shape[1]):
            for action in range(values.shape[2]):
                weight = discount[member, row] * chances[member, row, action]
                if weight:
                    targets[member, row] += weight * values[member, row, action]
    return targets


@kernel
def discounts(
    reward: Doubles2, terminated: Flags2, truncated: Flags2, gamma: float, continuing: Flags2
) -> tuple[Floats2, Floats2]:
    """A step as the rules take it: only termination zeroes γ, but either end stops `continuing`."""
    rewards, factors = np.empty(reward.shape, np.float32), np.empty(reward.shape, np.float32)
    for member in range(len(reward)):
        for row in range(reward.shape[1]):
            rewards[member, row] = reward[member, row]
            factors[member, row] = 0 if terminated[member, row] else gamma
            continuing[member, row] = not (terminated[member, row] or truncated[member, row])
    return rewards, factors


@kernel
def td_errors(
    values: Floats3,
    actions: Ints2,
    targets: Floats2,
    weights: Floats2,
    limit: float,
    totals: Doubles2,
) -> tuple[Floats3, Floats2]:
    """The errors that descend mean(weight · loss(δ)), and δ = target − Q(s, a) itself.

    The loss is ½δ² up to |δ| = `limit` and a line beyond it: Huber's for 1, squared for infinity.
    The totals are the loss and Q(s, a).
    """
    members, rows = targets.shape
    errors, deltas = np.zeros_like(values), np.empty_like(targets)
    share = 1 / rows
    for member in range(members):
        loss = value = 0.0
        for row in range(rows):
            action, weight = actions[member, row], weights[member, row]
            delta = targets[member, row] - values[member, row, action]
            slope = limit if delta > limit else -limit if delta < -limit else delta
            errors[member, row, action] = share * weight * slope
            deltas[member, row] = delta
            loss += weight * slope * (delta - 0.5 * slope)
            value += values[member, row, action]
        totals[member, 0] += loss
        totals[member, 1] += value
        totals[member, 2] += rows
    return errors, deltas


@kernel
def lambda_returns(
    rewards: Doubles2,
    values: Floats3,
    columns: Ints2,
    beyond: Floats2,
    ratios: Floats2,
    rows: Ints1,
    gamma: float,
    trace_decay: float,
) -> Floats2:
    """G_t = ρ(r + γ[(1 − λ)V_{t+1} + λG_{t+1}]) + (1 − ρ)V_t (S&B, eq. 12.22).

    `beyond` is the worth of the state after the last step.
    """
    returns = np.empty(rewards.shape, np.float32)
    for member in range(len(rows)):
        ahead = np.float64(beyond[member, 0])
        for row in range(rows[member] - 1, -1, -1):
            value, ratio = values[member, row, columns[member, row]], ratios[member, row]
            total = ratio * (rewards[member, row] + gamma * ahead) + (1 - ratio) * value
            returns[member, row] = total
            ahead = (1 - trace_decay) * value + trace_decay * total
    return returns


@kernel
def value_errors(
    values: Floats3, columns: Ints2, targets: Floats2, rows: Ints1, totals: Doubles2
) -> Floats3:
    """target − value, which descends Σ ½(target − value)². The totals are that and the value."""
    errors = np.zeros_like(values)
    for member in range(len(rows)):
        for row in range(rows[member]):
            value = values[member, row, columns[member, row]]
            errors[member, row, columns[member, row]] = error = targets[member, row] - value
            totals[member, 0] += 0.5 * np.float64(error) ** 2
            totals[member, 1] += value
        totals[member, 2] += rows[member]
    return errors
