import numpy as np
import pytest
from reproduce.__main__ import CLAIMS
from reproduce.estimators import ESTIMATORS, EXACT, estimates
from reproduce.scripted import blind_cliffwalk

import rlexp
from rlexp.launch.arguments import CONFIG_DIRECTORY

OTHERS = ("demo", "minatar", "nature_dqn", "rainbow_ablation")


def test_every_experiment_of_a_known_result_has_a_claim():
    assert {path.stem for path in CONFIG_DIRECTORY.glob("experiment/*.yaml")} == {*CLAIMS, *OTHERS}


@pytest.mark.parametrize("name", CLAIMS)
def test_an_experiment_runs_and_its_claims_can_be_read(cli, tmp_path, name):
    short = ["total_steps=400"] * (name in ("random_walk_1000", "dueling_corridor", "bases"))
    short += ["total_steps=3000"] * (name in ("aliased_gridworld", "puck_world", "optimizers"))
    code, output = cli(
        f"experiment={name}", "seeds=1", "logger=none", "workers=1", "name=a", *short
    )
    assert code == 0, output
    assert "none" not in output.split()
    assert (tmp_path / "outputs/a/curves.png").exists()
    runs = rlexp.load_runs("outputs/a")
    assert np.isfinite([row.samples(runs) for row in CLAIMS[name].rows]).all()
    if CLAIMS[name].more:
        assert ".png" in CLAIMS[name].more(runs, tmp_path)


@pytest.mark.parametrize(
    ("name", "biased"),
    [
        ("Finite differences, ε = 0.2, common random numbers", False),
        ("Finite differences, ε = 1, common random numbers", True),
        ("REINFORCE with a baseline", False),
        ("Actor-critic, λ = 0", True),
    ],
)
def test_bootstrapping_and_wide_probes_bias_an_estimator(name, biased):
    found = estimates(ESTIMATORS[name], seeds=20, each=60)
    assert (abs(found.mean() - EXACT) > 4 * found.std() / np.sqrt(found.size)) == biased


def test_priorities_shorten_the_blind_cliffwalk():
    uniform, prioritized = (
        np.median(blind_cliffwalk(6, choice, range(20))) for choice in (False, True)
    )
    assert uniform == pytest.approx(1685, rel=0.2)
    assert prioritized == pytest.approx(400, rel=0.2)
