"""A run that is stopped and resumed is the run that never stopped."""

import json
import os
import shutil
import signal
import time

import numpy as np
import psutil
import pytest
import safetensors.numpy
from helpers import ALGORITHMS, command, content, job_of, probe, start, table, train
from offline_wandb import read_runs
from test_executors import gpu
from test_runner import RECORD
from test_sweeps import survivors, wait_for_progress

import rlexp
from rlexp.core import UsageError
from rlexp.runner import episodes, evaluation, keeper, stopping
from rlexp.tracking import checkpoints
from rlexp.tracking.checkpoints import Checkpoints
from rlexp.tracking.run_folder import RunFolder, StorageError

BRIEF = ["total_steps=2500", "eval.period=1000", "eval.episodes=2"]


@pytest.fixture
def stop(monkeypatch, tmp_path):
    """Trains until the first member has taken a number of steps, and then as if on Ctrl-C."""

    def until(step, *overrides):
        def add(self, outcome, plain=episodes.Episodes.add):
            notable = plain(self, outcome)
            if self.steps.max() >= step and not stopping.requests:
                signal.raise_signal(signal.SIGINT)
            return notable

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(episodes.Episodes, "add", add)
            patch.setattr(keeper, "SECONDS_BETWEEN_VISITS", 0)
            patch.setattr(keeper.Keeper, "visit", lambda _: stopping.stop_if_requested())
            train(tmp_path, *overrides)
        job = job_of(f"output_dir='{tmp_path}'", "name=study", *overrides)
        return [job.run_folder(seed) for seed in job.seeds]

    return until


def assert_unbroken(tmp_path, *overrides):
    resumed, whole = train(tmp_path, *overrides), train(tmp_path / "whole", *overrides)
    for run, control in zip(resumed, whole, strict=True):
        assert content(run, *RECORD) == content(control, *RECORD)
        assert not (run.path / "checkpoints").exists()
        for key in ("updates", "episodes", "train_return", "metrics", "episodes_cut_at"):
            assert run.result()[key] == control.result()[key]
    return resumed


SETUPS = [
    *([f"algorithm={name}"] for name in ALGORITHMS),
    ["buffer=rank", "algorithm.n_step=3", "buffer.capacity=700", "env=acrobot"],
    ["network.activation=tanh", "network.hidden=[33,70,9]", "env=mountain_car"],
    ["algorithm=reinforce", "total_episodes=25"],
    ["total_episodes=50", "algorithm.warmup_steps=100"],
    ["env=gym", "env.id=FrozenLake-v1", "algorithm=reinforce"],
    ["algorithm=dueling_dqn", "network=tiles", "env=mountain_car"],
    ["algorithm=sarsa", "env=mountain_car"],
    ["algorithm=double_q_learning", "env=maximization_bias", "total_episodes=200"],
    ["algorithm=expected_sarsa", "network=mlp"],
    ["algorithm=mc_control", "network=fourier"],
    ["algorithm=lambda_return", "env=chain_walk", "algorithm.epsilon=0.3", "metrics_episodes=3"],
    ["algorithm=lspi", "network.order=2", "total_episodes=15"],
    ["algorithm=kernel_lstd", "env=random_walk", "algorithm.trace_decay=0.5"],
    ["algorithm=kbrl", "network.capacity=30", "network.bandwidth=0.2"],
    ["algorithm=gp_sarsa", "network.capacity=20"],
    ["algorithm=reinforce", "env=puck_world", "algorithm.episodes=3"],
    ["algorithm=reinforce", "algorithm.episodes=2", "algorithm.standardize=true"],
    ["algorithm=actor_critic", "env=chain_walk", "objective=average_value", "network=table"],
    ["algorithm=ppo", "env=pendulum", "algorithm.rollout=300", "algorithm.epochs=2"],
    ["algorithm=cma_es", "algorithm.lanes=5"],
    ["algorithm=nelder_mead", "total_episodes=30", "metrics_episodes=7"],
    ["algorithm=genetic", "network=mlp", "network.hidden=[5]", "env=gym", "env.id=CartPole-v1"],
    ["algorithm=quasi_newton", "env=aliased_gridworld", "algorithm.stochastic=true"],
    ["algorithm=finite_difference", "env=puck_world", "algorithm.stochastic=true"],
    ["algorithm=rainbow", "normalize_observations=true"],
    ["algorithm=genetic", "normalize_observations=true"],
    [
        "algorithm=reinforce",
        "network=custom",
        "network._target_=probes.Residual",
        "total_episodes=9",
    ],
    ["network=custom", "network._target_=probes.regularized", "algorithm.train_period=20"],
    [
        "algorithm=td_prediction",
        "env=random_walk",
        "algorithm.offline=true",
        "algorithm.trace_decay=0.5",
    ],
    ["algorithm=sarsa", "env=taxi", "algorithm.trace_decay=0.9"],
    ["algorithm=ppo", "env=gym", "env.id=Pendulum-v1", "objective=average_reward"],
    ["algorithm=cma_es", "env=puck_world", "algorithm.lanes=3"],
    ["env=lunar_lander", "eval.episodes=0"],
    ["buffer=none"],
]


@pytest.mark.parametrize("setup", SETUPS, ids=" ".join)
def test_a_seed_has_the_same_bits_alone_in_company_and_resumed(tmp_path, stop, setup):
    """Seeds 1 and 2 go on without seed 0, and seed 3 trains alone. The controls train together."""
    overrides = [*BRIEF, *setup]
    step = 97 if any("total_episodes" in text for text in setup) else 1203
    stop(step, *overrides, "seeds=3")
    resumed = assert_unbroken(tmp_path, *overrides, "seed=1", "seeds=3")
    assert [len(run.result()["resumed_at"]) for run in resumed] == [1, 1, 0]
    assert all(run.result()["updates"] for run in resumed)
    assert len({content(run, "policy.safetensors")[0] for run in resumed}) == 3


@gpu
@pytest.mark.parametrize("algorithm", ["dqn", "rainbow", "reinforce"])
def test_a_gpu_resumes_where_it_stopped(tmp_path, stop, algorithm):
    overrides = [f"algorithm={algorithm}", "device=cuda", "seeds=2", "total_steps=1300"]
    stop(1203, *overrides)
    resumed, whole = train(tmp_path, *overrides), train(tmp_path / "whole", *overrides)
    for run, control in zip(resumed, whole, strict=True):
        assert (run.result()["resumed_at"], run.result()["trained_on"]) == ([1203], "cuda")
        ours, theirs = (
            safetensors.numpy.load_file(one.path / "policy.safetensors") for one in (run, control)
        )
        for name in theirs:
            np.testing.assert_allclose(ours[name], theirs[name], atol=1e-4)


@pytest.mark.parametrize(
    ("costs", "waits"),
    [([0.1, 600, 0.1], [30, 30, 30]), ([600, 0.1], [30, 30]), ([2, 3, 2], [30, 100, 100])],
    ids=["a stall", "a stall at first", "a slow disk"],
)
def test_only_lasting_slowness_puts_off_a_checkpoint(monkeypatch, costs, waits):
    spent = []
    monkeypatch.setattr(keeper, "monotonic", lambda: sum(spent))
    chore = keeper.Chore(lambda: spent.append(costs[len(spent)]), 30, 0.02)
    for wait in waits:
        chore.do()
        assert chore.due - sum(spent) == pytest.approx(wait)


def test_2000_steps_equal_1003_and_a_resume(tmp_path, stop):
    overrides = ["algorithm=per_dqn", "algorithm.n_step=3", "algorithm.warmup_steps=100"]
    overrides += ["total_steps=2000", "buffer.capacity=700", "algorithm.target_period=501"]
    (run,) = stop(1003, *overrides)
    assert (run.result()["status"], run.result()["steps"]) == ("interrupted", 1003)
    stop(1500, *overrides)  # On a mark, which has yet to be measured and evaluated.
    assert assert_unbroken(tmp_path, *overrides)[0].result()["resumed_at"] == [1003, 1500]


@pytest.mark.parametrize(
    "setup",
    [
        "env=atari env.id=ALE/Breakout-v5 network=linear",
        "env=minatar algorithm=rainbow",
        "env=minatar algorithm=dqn",
    ],
)
def test_a_game_resumes_by_playing_its_actions_again(tmp_path, stop, setup):
    overrides = [*setup.split(), "total_steps=400", "eval.episodes=0", "buffer.capacity=200"]
    overrides += ["algorithm.warmup_steps=280"]
    stop(301, *overrides)
    assert assert_unbroken(tmp_path, *overrides)[0].result()["resumed_at"] == [301]


@pytest.mark.parametrize("evaluations", [1, 2])
def test_a_stop_does_not_wait_for_an_evaluation(tmp_path, monkeypatch, evaluations):
    """The second is the last, which the count of episodes calls for."""
    overrides, calls = [*BRIEF, "total_episodes=5"], []

    def play(*arguments, plain=evaluation.Evaluator._play):
        if len(calls) + 1 == evaluations:
            signal.raise_signal(signal.SIGINT)
        calls.append(plain(*arguments))
        return calls[-1]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(evaluation.Evaluator, "_play", play)
        train(tmp_path, *overrides)
    assert len(calls) == evaluations - 1
    assert assert_unbroken(tmp_path, *overrides)[0].result()["resumed_at"]


def test_an_environment_that_cannot_be_restored_starts_an_episode_and_says_so(tmp_path, stop):
    overrides = [*probe("Wild"), "algorithm=reinforce", "total_steps=100", "eval.episodes=0"]
    stop(13, *overrides)
    (run,) = train(tmp_path, *overrides)
    played = table(run, "episodes.csv")
    assert run.result()["episodes_cut_at"] == [13]
    assert played[["step", "return"]].to_numpy()[:3].tolist() == [[10, 10], [14, 3], [24, 10]]
    assert run.result()["updates"] == len(played)


LARGE = ["total_steps=60000", "eval.episodes=0", "algorithm.train_period=500"]


def flip(path):
    data = bytearray(path.read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("damage", ["index", "chunk", "table", "both"])
def test_a_damaged_checkpoint_falls_back_on_the_one_before(tmp_path, stop, capsys, damage):
    (run,) = stop(30_000, *LARGE)
    earlier, size = set((run.path / "checkpoints").iterdir()), run.sizes()["episodes.csv"]
    stop(40_000, *LARGE)
    new = {path.suffix: path for path in set((run.path / "checkpoints").iterdir()) - earlier}
    assert len(list((run.path / "checkpoints").iterdir())) == len(earlier) + 2  # One new chunk.
    if damage == "table":
        os.truncate(run.path / "episodes.csv", size + 3)
    else:
        flip(new["" if damage == "chunk" else ".safetensors"])
    if damage == "both":
        next(path for path in earlier if path.suffix).write_bytes(b"")
    (run,) = assert_unbroken(tmp_path, *LARGE)
    assert run.result()["resumed_at"] == ([] if damage == "both" else [30_000])
    assert "is damaged" in capsys.readouterr().err


def test_a_passing_fault_or_a_lost_result_costs_no_checkpoint(tmp_path, stop, monkeypatch):
    (run,) = stop(1203, *BRIEF)
    (run.path / "result.json").write_bytes(b"")
    with monkeypatch.context() as patch, pytest.raises(UsageError, match="rlexp has changed"):
        patch.setattr("rlexp.train.fingerprint", lambda *_: {"rlexp": "edited"})
        train(tmp_path, *BRIEF)

    def refuse(*_):
        raise ConnectionError("try later")

    with monkeypatch.context() as patch:
        patch.setattr("rlexp.runner.resume.restore", refuse)
        train(tmp_path, *BRIEF)
    assert (run.result()["status"], "try later" in run.result()["error"]) == ("interrupted", True)
    (run,) = assert_unbroken(tmp_path, *BRIEF)
    assert (run.result()["resumed_at"], run.result()["error"]) == ([1203], None)


def test_a_newer_format_is_refused_by_name(tmp_path, stop):
    (run,) = stop(50, *BRIEF)
    record = np.frombuffer(json.dumps({"format": 2}).encode(), np.uint8)
    index = safetensors.numpy.save({"record": record})
    (run.path / f"checkpoints/00000009-{checkpoints.digest(index)}.safetensors").write_bytes(index)
    with pytest.raises(UsageError, match=r"00000009.* has format 2"):
        train(tmp_path, *BRIEF)
    assert len(list((run.path / "checkpoints").iterdir())) == 2
    run.write_result({"format": 2})
    with pytest.raises(UsageError, match=r"result\.json has format 2"):
        run.result()


def test_a_full_disk_is_a_clear_error_and_damages_nothing(tmp_path, stop, monkeypatch):
    (run,) = stop(500, *BRIEF)
    with monkeypatch.context() as patch, pytest.raises(StorageError, match="1 MB is free"):
        patch.setattr(shutil, "disk_usage", lambda _: type("", (), {"free": 10**6}))
        train(tmp_path, *BRIEF, "checkpoint_seconds=1e-3")
    assert run.result()["status"] == "interrupted"

    def refuse(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="written: No space"):
        patch.setattr(type(run.path), "write_bytes", refuse)
        train(tmp_path, *BRIEF)
    assert assert_unbroken(tmp_path, *BRIEF)[0].result()["resumed_at"] == [500]


def test_only_two_checkpoints_and_their_chunks_are_kept(tmp_path):
    store, array = Checkpoints(RunFolder(tmp_path)), np.zeros((4, checkpoints.CHUNK), np.uint8)
    for turn in range(1, 9):
        array[turn % 4] = turn
        store.write({"sizes": {}}, {"large": array, "small": np.array(turn)})
    assert len(list(store.folder.iterdir())) == 2 + 5
    saved, back = dict(store.latest().arrays()), np.zeros_like(array)
    saved["large"].read_into(back)
    assert (saved["small"].tolist(), back.tobytes()) == (8, array.tobytes())


SWEEP = ["-m", "algorithm=per_dqn,reinforce", "seeds=2", "workers=2", "total_steps=60000", "name=a"]


def records(directory):
    files = sorted(directory.glob("outputs/a/*/seed-*/[emp]*"))
    return {path.parts[-3:]: path.read_bytes() for path in files}


def test_a_sweep_survives_kills_and_wandb_shows_one_curve_a_run(tmp_path, cli):
    """scripts/kill_and_resume.py does this with twenty kills."""
    whole, killed = tmp_path, tmp_path / "killed"
    killed.mkdir()
    process = start(killed, *SWEEP, "checkpoint_seconds=0.2")
    while not any(killed.glob("outputs/a/per*/*/checkpoints/*.safetensors")):
        assert process.poll() is None
        time.sleep(0.05)
    time.sleep(0.15)
    for worker in [*workers_of(process), process]:
        worker.kill()
    process.communicate()
    code, output = command(killed, *SWEEP)
    assert (code, "going on from a checkpoint" in output) == (0, True), output
    assert cli(*SWEEP[:3], "workers=1", *SWEEP[4:], "logger=none")[0] == 0
    assert len(records(whole)) == 16
    assert records(killed) == records(whole)
    curves = [
        [row["step"] for row in run.history if "eval/return" in row] for run in read_runs(killed)
    ]
    assert curves == [list(range(0, 60_001, 3000))] * 4


def workers_of(process):
    """The fork server's children."""
    return [
        worker for child in psutil.Process(process.pid).children() for worker in child.children()
    ]


def test_a_killed_worker_or_command_costs_no_other_workers_progress(tmp_path):
    process = start(tmp_path, "total_steps=1e9", "seeds=2", "workers=2", "name=a", "logger=none")
    try:
        wait_for_progress(tmp_path, 2)
        workers_of(process)[0].kill()
        time.sleep(1.2)
        before = rlexp.load_runs(tmp_path)["steps"]
        time.sleep(2.5)
        assert sorted(rlexp.load_runs(tmp_path)["steps"] > before) == [False, True]
    finally:
        process.kill()
        process.communicate(timeout=60)
    assert survivors(tmp_path) == []
    assert len(list(tmp_path.glob("outputs/a/*/*/checkpoints/*.safetensors"))) == 1
