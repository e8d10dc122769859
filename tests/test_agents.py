"""Learning where the answer is known."""

import gymnasium
import numpy as np
import pytest
from helpers import ALGORITHMS, job_of, parts_of, probe, table, train, transition

import rlexp

FAST = ["algorithm.warmup_steps=20", "algorithm.train_period=1", "algorithm.target_period=10"]
FAST += ["algorithm.lr=0.02", "algorithm.gamma=0.9", "total_steps=2500", "network.hidden=[16]"]
BOOTSTRAPPERS = [
    ["algorithm=dqn"],
    ["algorithm=double_dqn"],
    ["algorithm=dueling_dqn"],
    ["algorithm=per_dqn"],
    ["buffer=rank", "algorithm.n_step=3", "algorithm.double=true", "algorithm.dueling=true"],
    ["buffer=none"],
    ["algorithm=rainbow", "algorithm.value_min=0", "algorithm.value_max=20"],
    ["algorithm.target_period=0"],
    ["algorithm.target_period=1", "algorithm.target_rate=0.1"],
    ["algorithm.optimizer=rmsprop", "algorithm.loss=huber"],
    ["algorithm.optimizer=sgd", "algorithm.loss=squared"],
]


@pytest.mark.parametrize("variant", BOOTSTRAPPERS, ids=" ".join)
def test_a_time_limit_is_not_a_terminal_state(tmp_path, variant):
    (run,) = train(tmp_path, *probe("Probe"), *FAST, *variant, "eval.episodes=0")
    np.testing.assert_allclose(rlexp.load_policy(run.path).values([1]), 10, atol=0.05)


def test_a_terminal_state_is_one(tmp_path):
    """The control: V = 1 + 0.9 · 0.8 V where every fifth step terminates."""
    (run,) = train(tmp_path, *probe("Terminating"), *FAST, "algorithm.loss=squared")
    np.testing.assert_allclose(rlexp.load_policy(run.path).values([1]), 3.57, atol=0.2)


@pytest.mark.parametrize(("gradient_steps", "updates"), [(1, 502), (3, 1506)])
def test_the_target_period_counts_steps(gradient_steps, updates):
    periods = ["algorithm.target_period=501", "algorithm.train_period=10"]
    rest = ["algorithm.warmup_steps=0", f"algorithm.gradient_steps={gradient_steps}"]
    agent, copies = parts_of(*probe("Probe"), *periods, *rest).agent, []
    for step in range(1, 5021):
        before = agent.target.parameters.copy()
        agent.observe(transition(0, 1), step)
        if not np.array_equal(before, agent.target.parameters):
            copies.append(step)
            assert np.array_equal(agent.target.parameters, agent.online.parameters)
    assert copies == list(range(501, 5011, 501))
    assert agent.updates.item() == updates


@pytest.mark.parametrize(("algorithm", "target"), [("dqn", 20), ("double_dqn", 10)])
def test_the_agent_gives_each_network_its_role(algorithm, target):
    settings = ["warmup_steps=0", "train_period=1", "optimizer=sgd", "loss=squared", "lr=1"]
    settings += ["lr_decay=0", "gamma=1", "max_grad_norm=null", "n_step=1"]
    overrides = [f"algorithm.{setting}" for setting in settings]
    agent = parts_of(*probe("Probe"), f"algorithm={algorithm}", "network=linear", *overrides).agent
    for network, values in ((agent.online, [2, 1]), (agent.target, [10, 20])):
        network.parameters[:] = 0
        network.tensors(0)["weight"][:, -1][:] = values
    agent.observe(transition(0, action=1), 1)
    np.testing.assert_allclose(agent.online.tensors(0)["weight"][:, -1], [2, target], rtol=1e-5)


def test_epsilon_is_one_in_warm_up_and_then_follows_its_line():
    schedule = ["epsilon_start=0.9", "epsilon_end=0.1", "epsilon_fraction=0.5", "warmup_steps=10"]
    agent = parts_of("total_steps=200", *(f"algorithm.{setting}" for setting in schedule)).agent
    assert [agent.epsilon(step) for step in (10, 50, 100, 200)] == pytest.approx([1, 0.5, 0.1, 0.1])


@pytest.mark.parametrize("network", ["mlp", "linear"])
@pytest.mark.parametrize("env", ["cartpole", "acrobot", "mountain_car"])
def test_each_variant_differs_from_dqn_in_one_thing(env, network):
    dqn, double, dueling, per = (
        job_of(f"algorithm={name}", f"env={env}", f"network={network}", "name=a").config
        | {"choices": None}
        for name in ALGORITHMS[:4]
    )
    assert double == dqn | {"algorithm": dqn["algorithm"] | {"double": True}} != dqn
    assert dueling == dqn | {"algorithm": dqn["algorithm"] | {"dueling": True}} != dqn
    assert per == dqn | {"buffer": per["buffer"]}
    assert per["buffer"]["variant"] == "proportional"
    assert per["buffer"]["capacity"] == dqn["buffer"]["capacity"]


@pytest.mark.parametrize("baseline", ["true", "false"])
@pytest.mark.parametrize(("name", "first"), [("Bandit", 1), ("Delayed", 0)])
def test_reinforce_finds_the_paying_action(tmp_path, name, first, baseline):
    settings = ["algorithm=reinforce", f"algorithm.baseline={baseline}", "algorithm.lr=0.01"]
    for run in train(tmp_path, *probe(name), *settings, "total_steps=3000", "seeds=2"):
        assert rlexp.load_policy(run.path).probabilities([first])[1] > 0.95
        assert run.result()["updates"] == run.result()["episodes"]


def test_reinforce_survives_rewards_of_zero(tmp_path):
    settings = ["algorithm=reinforce", "+env.kwargs.prize=0", "total_steps=500"]
    (run,) = train(tmp_path, *probe("Bandit"), *settings)
    assert run.result()["status"] == "finished"
    assert np.isfinite(table(run, "metrics.csv")).all(axis=None)


@pytest.mark.parametrize("baseline", [True, False])
def test_a_long_episode_gives_the_textbook_update(baseline):
    settings = ["optimizer=sgd", "lr=1e-3", "lr_decay=0", "gamma=0.9", f"baseline={baseline}"]
    settings += ["max_grad_norm=null"]
    overrides = [f"algorithm.{setting}" for setting in settings]
    agent = parts_of(*probe("Probe"), "algorithm=reinforce", "network=linear", *overrides).agent
    agent.actor.parameters[:] = 0
    if baseline:
        agent.critic.tensors(0)["weight"][:, -1][:] = 4
    actions = np.random.default_rng(0).integers(2, size=300)
    for step, action in enumerate(actions, start=1):
        agent.observe(transition(0, 1, truncated=step == 300, action=action), step)
    advantages = 10 * (1 - 0.9 ** np.arange(300, 0, -1)) - 4 * baseline
    rise = 1e-3 * advantages @ (actions - 0.5)
    np.testing.assert_allclose(agent.actor.tensors(0)["weight"][:, -1], [-rise, rise], rtol=1e-4)


@pytest.mark.parametrize("algorithm", ["dqn", "reinforce"])
def test_spaces_need_not_start_at_zero(tmp_path, algorithm):
    (run,) = train(tmp_path, *probe("Offset"), f"algorithm={algorithm}", "total_steps=4000")
    assert run.result()["eval_return"] > 7.5
    assert [rlexp.load_policy(run.path)(state) for state in (10, 11, 12, 13)] == [-1] * 4


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.defaults
def test_the_defaults_solve_cartpole(tmp_path, algorithm):
    """On the demo's seeds, which tuning never uses, and then in Gymnasium's own CartPole."""
    runs = train(tmp_path, f"algorithm={algorithm}", "seeds=10", "eval.period=1e9")
    assert np.median([run.result()["eval_return"] for run in runs]) >= 475

    env, lengths = gymnasium.make("CartPole-v1"), []
    for run in runs:
        policy, (observation, _) = rlexp.load_policy(run.path), env.reset(seed=0)
        lengths.append(0)
        ended = False
        while not ended:
            observation, _, terminated, truncated, _ = env.step(policy(observation))
            lengths[-1] += 1
            ended = terminated or truncated
    assert np.median(lengths) >= 475
