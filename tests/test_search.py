"""The search methods on plain functions, and the agent that plays their candidates."""

import cmaes
import numpy as np
import pytest
import scipy.optimize
from helpers import parts_of, probe, table, train

import rlexp
from rlexp.search.evolution import CMAES
from rlexp.search.gradients import ConjugateGradient, FiniteDifference, QuasiNewton
from rlexp.search.local import NelderMead

METHODS = ["hill_climbing", "nelder_mead", "genetic", "cross_entropy", "cma_es"]
METHODS += ["finite_difference", "conjugate_gradient", "quasi_newton"]
TOP, STEEPNESS = np.array([0.5, -0.3, 0.2, 0.4]), np.array([1.0, 3, 10, 30])


def bowl(points):
    return -((points - TOP) ** 2 @ STEEPNESS)


def search(method, function, rounds, size=4):
    memory, random, asked = method.start(np.zeros(size)), np.random.default_rng(0), []
    for done in range(rounds):
        asked.append(method.ask(memory, random))
        assert len(asked[-1]) <= method.most_candidates(size)
        method.tell(memory, asked[-1], function(asked[-1]), done / rounds)
    return memory["point"], np.concatenate(asked)


@pytest.mark.parametrize("name", METHODS)
def test_a_method_climbs_a_bowl(name):
    point, _ = search(parts_of(f"algorithm={name}").agent.method, bowl, 600)
    np.testing.assert_allclose(point, TOP, atol=0.1)


@pytest.mark.parametrize("name", METHODS)
def test_a_method_survives_level_ground(name):
    method = parts_of(f"algorithm={name}").agent.method
    assert np.isfinite(search(method, lambda points: np.zeros(len(points)), 200)[1]).all()


def test_nelder_mead_tries_the_points_that_scipy_tries():
    def valley(points):
        return -scipy.optimize.rosen(np.transpose(points) + 0.1)

    ours, theirs = search(NelderMead(0.7, refresh=10**6), valley, 80)[1], []
    options = {"initial_simplex": ours[:5], "maxfev": 80}
    scipy.optimize.minimize(
        lambda point: theirs.append(point) or -valley(point),
        ours[0],
        (),
        "Nelder-Mead",
        options=options,
    )
    np.testing.assert_allclose(ours[:80], theirs, atol=1e-9)


@pytest.mark.parametrize(("diagonal", "kind"), [(False, cmaes.CMA), (True, cmaes.SepCMA)])
def test_the_memory_holds_all_of_cma_es(diagonal, kind):
    point, asked = search(CMAES(8, 0.5, diagonal), bowl, 30)
    unbroken = kind(np.zeros(4), 0.5, population_size=8)
    for candidates in np.split(asked, 30):
        unbroken.tell(list(zip(candidates, -bowl(candidates), strict=True)))
    np.testing.assert_allclose(point, unbroken.mean, rtol=1e-9)


@pytest.mark.parametrize(("directions", "tolerance"), [(None, 1e-5), (100_000, 0.3)])
def test_differences_estimate_the_gradient(directions, tolerance):
    point, _ = search(FiniteDifference(directions, 0.1, 1.0, 0.0, "sgd"), bowl, 1)
    np.testing.assert_allclose(point, 2 * STEEPNESS * TOP, atol=tolerance)


@pytest.mark.parametrize("kind", [ConjugateGradient, QuasiNewton])
def test_a_quadratic_takes_as_many_line_searches_as_it_has_dimensions(kind):
    method = kind(None, 0.1, 2.0, 0.0, 6)
    np.testing.assert_allclose(search(method, bowl, 2 * 4)[0], TOP, atol=1e-6)
    assert abs(search(method, bowl, 2 * 3)[0] - TOP).max() > 1e-2


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.defaults
def test_the_defaults_solve_cartpole(tmp_path, name):
    runs = train(tmp_path, f"algorithm={name}", "seeds=10", "eval.period=1e9")
    assert np.median([run.result()["eval_return"] for run in runs]) >= 475


def test_every_step_of_every_lane_is_on_the_clock(tmp_path):
    settings = ["algorithm=cross_entropy", "total_steps=1003", "eval.episodes=0"]
    (run,) = train(tmp_path, *probe("Counted"), *settings)
    import probes

    result, played = run.result(), table(run, "episodes.csv")
    assert probes.Counted.steps == result["steps"] == 1003
    assert result["updates"] == 1003 // (16 * 5)
    assert played["step"].is_monotonic_increasing
    assert played["step"][15::16].tolist() == list(range(80, 1003, 80))
    assert table(run, "metrics.csv")["step"].tolist() == [*range(100, 1001, 100), 1003]


def test_the_number_of_lanes_changes_only_the_order_of_steps(tmp_path):
    settings = ["algorithm=genetic", "algorithm.episodes=2", "algorithm.stochastic=true"]
    runs = [
        train(tmp_path, *settings, "total_episodes=96", f"algorithm.lanes={lanes}")[0]
        for lanes in (1, 7, 64)
    ]
    assert len({(run.path / "policy.safetensors").read_bytes() for run in runs}) == 1
    assert len({run.result()["steps"] for run in runs}) == 1


@pytest.mark.parametrize("env", [["env=short_corridor"], ["env=gym", "env.id=CartPole-v1"]])
@pytest.mark.parametrize("common", [True, False])
def test_common_random_numbers_make_twins_play_alike(tmp_path, env, common):
    settings = ["algorithm=hill_climbing", "algorithm.scale=1e-9", "algorithm.final_scale=1e-9"]
    settings += ["algorithm.stochastic=true", f"algorithm.common_random_numbers={common}"]
    (run,) = train(tmp_path, *env, *settings, "total_episodes=25", "eval.episodes=0")
    rounds = table(run, "episodes.csv")["return"].to_numpy().reshape(5, 5)
    assert (rounds == rounds[:, :1]).all() == common
    assert len(set(rounds[:, 0])) > 1


@pytest.mark.parametrize(
    "network", [["network=mlp"], ["network=custom", "network._target_=probes.regularized"]]
)
def test_a_search_moves_a_modules_weights_and_nothing_else(tmp_path, network):
    settings = ["algorithm=cross_entropy", *probe("Bandit"), *network, "total_steps=64"]
    agent = parts_of(*settings).agent
    weights = sum(
        tensor.size
        for name, tensor in agent.policy.approximator.tensors(0).items()
        if name.endswith(("weight", "bias"))
    )
    assert len(agent.free) == weights
    (run,) = train(tmp_path, *settings)
    assert rlexp.load_policy(run.path, trust="probes")([1]) == 1


@pytest.mark.parametrize("fault", ["'nan'", "raise"])
def test_a_fault_in_a_lane_fails_its_run_alone(tmp_path, fault):
    setup = [*probe("Faulty"), "algorithm=cma_es", "total_steps=900", "eval.episodes=0"]
    runs = train(tmp_path, *setup, f"+env.kwargs.fault={fault}", "+env.kwargs.share=0.5", "seeds=6")
    assert {run.result()["status"] for run in runs} == {"finished", "failed"}


def test_a_candidate_that_loops_does_not_hold_up_its_round(tmp_path):
    settings = ["algorithm=hill_climbing", "algorithm.max_steps=30", "total_steps=1500"]
    (run,) = train(tmp_path, "env=cliff_walking", *settings)
    assert run.result()["updates"] >= 10
    assert table(run, "episodes.csv")["length"].max() == 30
