"""What the experiments on value methods should show."""

from collections.abc import Iterator
from pathlib import Path

import rlexp
from reproduce.claim import Claim, Reading, Row, episodes, final_return
from rlexp.analysis.load import read_table


def errors(span: slice) -> Reading:
    return lambda run: float(read_table(run / "metrics.csv")["value_error"][span].mean())


def first_ten_episodes(run: Path) -> float:
    metrics, ends = read_table(run / "metrics.csv"), read_table(run / "episodes.csv")["step"]
    return float(metrics.loc[metrics["step"].isin(ends), "value_error"].mean())


def is_optimal_on_the_chain(run: Path) -> float:
    return float(list(map(rlexp.load_policy(run), range(4))) == [1, 1, 0, 0])


def _corridor_rows() -> Iterator[Row]:
    for actions in (5, 10, 20):
        for dueling in (True, False):
            name = f"{'Dueling' if dueling else 'One stream'}, {actions} actions: mean RMS error"
            yield Row(
                name,
                {"env.kwargs.actions": actions, "algorithm.dueling": dueling},
                errors(slice(None)),
            )


FINAL = errors(slice(-1, None))

VALUE_CLAIMS = {
    "random_walk_1000": Claim(
        "The 1,000-state walk",
        "With ten groups of states, Monte Carlo reaches the best fit and TD(0) a worse fixed point "
        "(S&B 9.1 and 9.2). The known values are exact limits, and gradient Monte Carlo is "
        "still closing in after a million steps.",
        [
            Row(f"`{name}`: final RMS error", {"algorithm": name}, FINAL, known, 0.05)
            for name, known in [
                ("mc_prediction", 0.0544),
                ("lsmc", 0.0544),
                ("td_prediction", 0.1167),
                ("lstd", 0.1167),
            ]
        ],
    ),
    "bases": Claim(
        "Fourier and polynomial bases",
        "Gradient Monte Carlo learns the same walk better on cosines than on powers (S&B 9.5). The "
        "known values are read from a figure: about 0.05, and from 0.13 to 0.2.",
        [
            Row(
                f"{name.capitalize()}, order {order}: RMS error at episode 5,000",
                {"network": name, "network.order": order},
                FINAL,
                known,
                0.22,
            )
            for name, known in [("fourier", 0.05), ("polynomial", 0.165)]
            for order in (5, 20)
        ],
        ((0, 2), (1, 3)),
    ),
    "random_walk_19": Claim(
        "The 19-state walk",
        "TD(λ) does best at a λ between the ends (S&B 12.6). The known values are read from a "
        "figure.",
        [
            Row(
                f"λ = {decay}: RMS error over the first 10 episodes",
                {"algorithm.trace_decay": decay},
                first_ten_episodes,
                known,
            )
            for decay, known in [(0, 0.35), (0.8, 0.26), (0.975, 0.38)]
        ],
        ((1, 0), (1, 2)),
    ),
    "boyan_chain": Claim(
        "Boyan's chain",
        "LSTD needs fewer episodes than TD, whatever TD's step size.",
        [
            Row(
                "`lstd`: mean RMS error over 200 episodes",
                {"algorithm": "lstd"},
                errors(slice(None)),
            )
        ]
        + [
            Row(f"TD(0), α = {lr}: the same", {"algorithm.lr": lr}, errors(slice(None)))
            for lr in (0.03, 0.1, 0.3)
        ],
        ((0, 1), (0, 2), (0, 3)),
    ),
    "baird": Claim(
        "Baird's counterexample",
        "Semi-gradient TD diverges off-policy, and not on-policy (S&B 11.2).",
        [
            Row("On-policy: RMS error after 1,000 steps", {"algorithm.behaviour": None}, FINAL),
            Row("Off-policy: the same", {"algorithm.behaviour": "env"}, FINAL),
        ],
        ((0, 1),),
    ),
    "chain_walk": Claim(
        "The chain walk",
        "LSPI on the basis 1, s, s² finds the optimal policy R R L L, whose values are 8.1, 9.1, "
        "9.1 and 8.1.",
        [
            Row(
                "Share of seeds with that policy",
                {"network": "polynomial"},
                is_optimal_on_the_chain,
                1,
                0,
            )
        ],
    ),
    "mountain_car": Claim(
        "Mountain Car",
        "Sarsa(λ) learns within a few episodes. The first known value is read from S&B's figure, "
        "and the second is from an independent replication.",
        [
            Row(
                "Tiles: steps an episode over the first 50",
                {"network": "tiles"},
                episodes("length", 1, 50),
                180,
            ),
            Row(
                "Fourier: steps an episode in episodes 11 to 20",
                {"network": "fourier"},
                episodes("length", 11, 20),
                151,
            ),
        ],
    ),
    "cliff_walking": Claim(
        "Cliff walking",
        "Sarsa earns more while exploring, and Q-learning finds the shortest path (S&B 6.6). The "
        "training returns are read from a figure.",
        [
            Row(
                "`q_learning`: training return in episodes 201 to 500",
                {"algorithm": "q_learning"},
                episodes("return", 201, 500),
                -50,
            ),
            Row("`sarsa`: the same", {"algorithm": "sarsa"}, episodes("return", 201, 500), -25),
            Row("`q_learning`: greedy return", {"algorithm": "q_learning"}, final_return, -13, 0),
        ],
        ((0, 1),),
    ),
    "maximization_bias": Claim(
        "Maximisation bias: why Double DQN exists",
        "Q-learning takes the worse, noisy branch far more often than Double Q-learning (S&B "
        "6.7). The known values are from an independent replication.",
        [
            Row(
                "`q_learning`: share of left moves in episodes 21 to 30",
                {"algorithm": "q_learning"},
                episodes("length", 21, 30, -1),
                0.94,
            ),
            Row(
                "`q_learning`: the same in episodes 291 to 300",
                {"algorithm": "q_learning"},
                episodes("length", 291, 300, -1),
                0.116,
            ),
            Row(
                "`double_q_learning`: the same",
                {"algorithm": "double_q_learning"},
                episodes("length", 291, 300, -1),
                0.071,
            ),
        ],
        ((2, 1),),
    ),
    "dueling_corridor": Claim(
        "The corridor: why Dueling DQN exists",
        "In evaluating a policy, two streams should be level with one at 5 actions, and ahead at "
        "10 and 20 (Wang et al., 2016). Only the ordering is known. The rewards, γ = 0.9, the "
        "50-unit streams and SGD on single uniform draws are our choices. In trials with Adam, or "
        "with γ = 0.99, there was no steady advantage.",
        list(_corridor_rows()),
        ((2, 3), (4, 5)),
    ),
}
