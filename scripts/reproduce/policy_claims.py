"""What the experiments on policy search should show."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

import rlexp
from reproduce.claim import Claim, Reading, Row, episodes, final_return
from rlexp.agents.policies import epsilon_greedy_chances
from rlexp.analysis.figures import COLOURS
from rlexp.analysis.load import read_table
from rlexp.analysis.statistics import Numbers, area, estimate
from rlexp.envs import tasks
from rlexp.envs.build import build_env
from rlexp.envs.drawing import draw_grid
from rlexp.envs.windows import Windows
from rlexp.mdp import FiniteMDP
from rlexp.objective import Objective
from rlexp.runner.evaluation import Evaluator

ALIASED = tasks.aliased_gridworld()
EAST, EPSILON = 1, 0.1
SOLVED, SOLVED_OVER = 195, 20
GAINS = (100.0, 50.0)
"""The PD controller's, on the way to the target and the observed velocity: the best of a grid."""
SEARCHES = [
    "reinforce",
    "actor_critic",
    "ppo",
    "finite_difference",
    "conjugate_gradient",
    "quasi_newton",
    "hill_climbing",
    "nelder_mead",
    "genetic",
    "cross_entropy",
    "cma_es",
]


def chances(run: Path, model: FiniteMDP) -> Numbers:
    """`[state, action]`: a learned policy's, or ε-greedy ones on learned values."""
    policy = rlexp.load_policy(run)
    if hasattr(policy, "probabilities"):
        return np.array([policy.probabilities(seen) for seen in model.observations])
    values = np.array([[policy.values(seen) for seen in model.observations]])
    table = epsilon_greedy_chances(values, EPSILON)[0].astype(float)
    return table / table.sum(axis=1, keepdims=True)


def exact_value(model: FiniteMDP) -> Reading:
    return lambda run: Objective("start_value", 1.0).exact(model, chances(run, model))


def draw_policies(runs: pd.DataFrame, figures: Path) -> str:
    figure = Figure(figsize=(8, 2.2), layout="constrained")
    titles = {"reinforce": "REINFORCE", "q_learning": f"Q-learning, ε = {EPSILON}"}
    for place, (name, title) in enumerate(titles.items(), start=1):
        table = chances(Path(runs[runs["algorithm"] == name]["path"].iloc[0]), ALIASED)
        axes = figure.add_subplot(1, 2, place, title=title)
        axes.imshow(draw_grid(ALIASED, None), extent=(-0.5, 4.5, 1.5, -0.5))
        for (state, action), chance in np.ndenumerate(table):
            down, right = 0.45 * chance * np.array(tasks.COMPASS[action])
            if chance > 0.05:
                axes.arrow(state, 0, right, down, width=0.03, length_includes_head=True, lw=0)
        for state in (1, 3):
            axes.text(state, 0.75, f"P(east)\n{table[state, EAST]:.2f}", ha="center", va="center")
        axes.set_axis_off()
    figure.savefig(figures / "aliased_policies.png", dpi=130)
    return (
        "The first seed's policies. An arrow's length is its action's probability. The goal is "
        "green and the traps are red.\n\n![Both policies](reproduced/aliased_policies.png)\n"
    )


class Controller:
    """A PD controller for PuckWorld. With no gains it pushes uniformly at random."""

    def __init__(self, gains: tuple[float, float] | None) -> None:
        self.gains = gains
        self.random = np.random.default_rng(0)

    def act(self, observations, rows, streams):
        if self.gains is None:
            return self.random.uniform(-1, 1, (*observations.shape[:2], 2))
        return self.gains[0] * observations[:, :, 4:] - self.gains[1] * observations[:, :, 2:4]

    def describe(self):
        return {"kind": "direct"}


@cache
def controller_score(gains: tuple[float, float] | None, seed: int, step: int) -> float:
    """On the very windows on which a run of that seed is evaluated at that step."""
    make = partial(build_env, 1, id="rlexp/PuckWorld-v0", kwargs={}, compiled=True, endless=True)
    objective = Objective("average_reward", 1.0)
    evaluator = Evaluator(lambda lanes: Windows(make(lanes), 1000), [seed], objective, 10, 1000)
    return evaluator.evaluate(Controller(gains), [0], step)[0]["return"]


def beside(gains: tuple[float, float] | None) -> Reading:
    def read(run: Path) -> float:
        result = rlexp.load_runs(run).iloc[0]
        return controller_score(gains, int(result["seed"]), int(result["steps"]))

    return read


def gap_closed(run: Path) -> float:
    random, controller = beside(None)(run), beside(GAINS)(run)
    return (final_return(run) - random) / (controller - random)


def draw_yardsticks(runs: pd.DataFrame, figures: Path) -> str:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="Environment steps", ylabel="Reward per step")
    paths = [Path(path) for path in runs[runs["algorithm"] == "reinforce"]["path"]]
    tables = [read_table(path / "eval.csv") for path in paths]
    middle, low, high = estimate(np.array([table["return"] for table in tables]), "median")
    axes.plot(tables[0]["step"], middle, color=COLOURS[0], label="REINFORCE")
    axes.fill_between(tables[0]["step"], low, high, color=COLOURS[0], alpha=0.2, linewidth=0)
    for name, gains, dashes in (("PD controller", GAINS, "--"), ("Random", None, ":")):
        level = np.median([beside(gains)(path) for path in paths])
        axes.axhline(level, color="black", linestyle=dashes, label=name)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.legend(frameon=False, loc="center right")
    figure.savefig(figures / "puck_yardsticks.png", dpi=130)
    return "![REINFORCE between its yardsticks](reproduced/puck_yardsticks.png)\n"


def _solving(run: Path) -> tuple[pd.DataFrame, pd.Series]:
    played = read_table(run / "episodes.csv")
    return played, played["return"].rolling(SOLVED_OVER).mean() >= SOLVED


def until_solved(column: str) -> Reading:
    def read(run: Path) -> float:
        played, solved = _solving(run)
        return float(played[column].iloc[solved.idxmax() if solved.any() else -1])

    return read


def fluctuation(run: Path) -> float:
    returns = read_table(run / "episodes.csv")["return"]
    return float(returns.rolling(SOLVED_OVER).mean()[len(returns) // 2 :].std())


def curve_height(run: Path) -> float:
    steps, returns = read_table(run / "eval.csv")[["step", "return"]].to_numpy(float).T
    return area(steps, returns, steps[-1])


def median(name: str, algorithm: str, reading: Reading, known: float | None = None) -> Row:
    label = f"`{algorithm}`: median {name}"
    return Row(label, {"algorithm": algorithm}, reading, known, statistic="median")


POLICY_CLAIMS = {
    "aliased_gridworld": Claim(
        "The Aliased Gridworld",
        "Two cells look alike and call for opposite moves, so the best policy goes each way half "
        "of the time (Silver's lecture 7). Value learners on the same features must pick one way, "
        "and escape only by exploring. Their values are those of the final ε-greedy policy. They "
        "earn more in training, where learning itself turns them round.",
        [
            median("exact value", "reinforce", exact_value(ALIASED), -3.8),
            median("P(east)", "reinforce", lambda run: chances(run, ALIASED)[1, EAST], 0.5),
            median("exact value", "q_learning", exact_value(ALIASED)),
            median("exact value", "sarsa", exact_value(ALIASED)),
        ],
        ((2, 0), (3, 0)),
        draw_policies,
    ),
    "short_corridor": Claim(
        "The short corridor",
        "A baseline lets REINFORCE take larger steps (S&B 13.4). The first two known values are "
        "from an independent replication, and the last is the optimum.",
        [
            Row(
                f"{name}: median {what}",
                {"algorithm.baseline": baseline},
                reading,
                known,
                statistic="median",
            )
            for name, baseline, what, reading, known in [
                (
                    "No baseline",
                    False,
                    "return, episodes 91 to 110",
                    episodes("return", 91, 110),
                    -29.6,
                ),
                (
                    "Baseline",
                    True,
                    "return, episodes 91 to 110",
                    episodes("return", 91, 110),
                    -12.5,
                ),
                (
                    "Baseline",
                    True,
                    "final exact value",
                    exact_value(tasks.short_corridor()),
                    -11.657,
                ),
            ]
        ],
        ((0, 1),),
    ),
    "puck_world": Claim(
        "PuckWorld",
        "No score is published, so the yardsticks are random pushes and a PD controller, on the "
        "same evaluation windows. Its gains are the best of a grid on other seeds.",
        [
            Row(
                f"{name}: median reward per step",
                {"algorithm": "reinforce"},
                beside(gains),
                statistic="median",
            )
            for name, gains in (("Random", None), ("PD controller", GAINS))
        ]
        + [
            median("share of that gap closed", name, gap_closed)
            for name in ("reinforce", "actor_critic", "cma_es")
        ],
        more=draw_yardsticks,
    ),
    "hands_on": Claim(
        "DQN against REINFORCE",
        "CartPole-v0 at the settings of *Hands-on Reinforcement Learning*, chapters 7 and 9, whose "
        f"known values are of one seed. Solved is a mean of {SOLVED} over {SOLVED_OVER} episodes, "
        "and a run that never gets there counts with its whole length. Fluctuation is the standard "
        "deviation of that mean in the run's second half. DQN's warm-up is random here.",
        [
            median("return, episodes 241 to 250", "dqn", episodes("return", 241, 250), 200),
            median("return, episodes 291 to 300", "reinforce", episodes("return", 291, 300), 178.8),
            median("return, episodes 791 to 800", "reinforce", episodes("return", 791, 800), 200),
        ]
        + [
            Row(
                f"`{name}`: share of seeds solved",
                {"algorithm": name},
                lambda run: float(_solving(run)[1].any()),
            )
            for name in ("dqn", "reinforce")
        ]
        + [
            median(what, name, reading)
            for what, reading in [
                ("episodes to solve", until_solved("episode")),
                ("steps to solve", until_solved("step")),
                ("fluctuation", fluctuation),
            ]
            for name in ("dqn", "reinforce")
        ],
    ),
    "optimizers": Claim(
        "All the optimisers",
        "CartPole-v1 with 50,000 steps, counting every candidate's. The first three train a "
        "stochastic network, and the others search among deterministic linear policies, which "
        "suit this task unusually well.",
        [median("height of the curve", name, curve_height) for name in SEARCHES],
    ),
}
