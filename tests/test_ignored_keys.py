"""An override without effect is rejected, or dropped from the jobs that ignore it."""

from pathlib import Path

import pytest
from helpers import job_of
from key_variation import compose_short_job, list_declared_keys, list_ineffective_keys, list_keys

import rlexp
from rlexp.launch.sweep import Sweep

SHORT_RUN = ["total_steps=20", "logger=none", "workers=1", "name=a"]


@pytest.fixture
def plan_sweep(cli, monkeypatch):
    """Returns the configs of a sweep's jobs, without training them."""

    def run(*arguments):
        jobs = []

        def record_jobs(self, points, original=Sweep.plan):
            jobs.extend(original(self, points))
            raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(Sweep, "plan", record_jobs)
            code, output = cli("-m", *arguments)
        assert code == 130, output
        return [job.config for job in jobs]

    return run


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "-m algorithm=rainbow algorithm.epsilon_end=0.01,0.9 algorithm.loss=huber,squared",
            "algorithm.epsilon_end has no effect with algorithm.noisy=true. Remove it.",
        ),
        ("algorithm.atoms=11", "algorithm.atoms has no effect with algorithm.categorical=false"),
        ("buffer=none algorithm.batch_size=8", "algorithm.batch_size has no effect"),
        ("algorithm=ppo algorithm.initial_std=2", "no effect with discrete actions"),
        ("window=5", "window has no effect with objective=start_value"),
        ("eval.max_steps=5", "env.kwargs.max_episode_steps"),
        ("search=dqn algorithm.atoms=11,21", "algorithm.atoms has no effect"),
        ("search=dqn algorithm.atoms=11", "algorithm.atoms has no effect"),
    ],
)
def test_an_override_without_effect_is_rejected(cli, command, expected):
    code, output = cli(*command.split())
    assert (code, output.count("\n"), expected in output) == (2, 1, True), output
    assert list(Path().iterdir()) == []


def test_a_sweep_drops_an_override_from_the_jobs_that_ignore_it(plan_sweep):
    configs = plan_sweep("algorithm=dqn,rainbow", "algorithm.epsilon_end=0.01,0.9")
    default = job_of("algorithm=rainbow").config["algorithm"]["epsilon_end"]
    assert [config["algorithm"]["epsilon_end"] for config in configs] == [0.01, 0.9, default]


def test_keys_that_disable_each_other_are_not_both_dropped(plan_sweep):
    configs = plan_sweep(
        "algorithm=actor_critic", "algorithm.n_step=1,3", "algorithm.trace_decay=0,0.5"
    )
    actual = [
        (config["algorithm"]["n_step"], config["algorithm"]["trace_decay"]) for config in configs
    ]
    assert actual == [(1, 0.95), (None, 0.0), (3, 0.5)]


def test_a_helper_key_needs_a_reader_in_only_one_job(plan_sweep):
    configs = plan_sweep("algorithm=dqn,cma_es", "+base_lr=0.5", "algorithm.lr=${base_lr}")
    assert [config["algorithm"].get("lr") for config in configs] == [0.5, None]


def test_a_value_in_an_experiment_file_must_have_an_effect_on_some_job(cli, plan_sweep):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/own.yaml").write_text("# @package _global_\nalgorithm: {atoms: 11}")
    experiment = ["--config-dir", "mine", "experiment=own"]
    for mode in ("--run", "--multirun"):
        code, output = cli(mode, *experiment)
        assert (code, "algorithm.atoms has no effect" in output) == (2, True), output
        assert "own.yaml" in output
    assert len(plan_sweep(*experiment, "algorithm=dqn,rainbow")) == 2


def test_a_search_drops_the_ranges_and_trial_values_without_effect(cli):
    limits = [
        "hydra.sweeper.n_trials=3",
        "hydra.sweeper.fresh_seeds=1",
        "seeds=1",
        "eval.period=20",
    ]
    conditional = ["algorithm.categorical=false,true", "algorithm.atoms=11,21"]
    code, output = cli("search=dqn", "algorithm=rainbow", *conditional, *limits, *SHORT_RUN)
    assert (code, "algorithm.epsilon_end has no effect" in output) == (0, True), output
    assert "algorithm.epsilon_end=" not in output
    runs = rlexp.load_runs("outputs/a")
    assert (runs["algorithm.atoms"] == 51).tolist() == (~runs["algorithm.categorical"]).tolist()


@pytest.mark.parametrize(
    "command",
    [
        "algorithm=dqn algorithm.target_period=0 buffer=none network.hidden=[]",
        "algorithm=rainbow buffer.alpha=0 network.hidden=[8] algorithm.batch_size=8",
        "algorithm=reinforce algorithm.baseline=false algorithm.gamma=1",
        "algorithm=actor_critic env=puck_world algorithm.n_step=1",
        "algorithm=mc_prediction env=random_walk network=mlp",
        "algorithm=lspi algorithm.fixed_batch=200 network.order=1",
        "algorithm=hill_climbing eval.episodes=0",
    ],
)
def test_a_key_that_is_declared_to_have_no_effect_has_none(command):
    job = compose_short_job(command)
    declared = list_declared_keys(job)
    assert len(declared) >= 4
    assert list_ineffective_keys(job, declared, max_alternatives=1) == declared


@pytest.mark.parametrize("command", ["algorithm=sarsa", "algorithm=reinforce network=linear"])
def test_every_other_key_has_an_effect(command):
    job = compose_short_job(command)
    undeclared = set(list_keys(job.config)) - list_declared_keys(job) - {"normalize_observations"}
    assert list_ineffective_keys(job, undeclared) == set()
