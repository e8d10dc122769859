"""The hyperparameter search, and jobs on another launcher."""

import json
import os
import shlex
import signal
from pathlib import Path

import psutil
import pytest
from helpers import command, start, train
from test_resume import records
from test_sweeps import wait_for_progress

import rlexp
from rlexp.launch import search
from rlexp.launch.arguments import CONFIG_DIRECTORY

BRIEF = ["logger=none", "workers=1", "name=a", "seeds=2", "eval.period=1e9"]
BRIEF += ["hydra.sweeper.fresh_seeds=3", "total_steps=1200"]


def test_the_winner_repeats_and_is_reported_on_fresh_seeds(cli):
    """One rate diverges."""
    ranges = ["algorithm.lr=1e-3,1e-2,1e30", "algorithm.optimizer=sgd", "network.hidden=[8]"]
    ranges += ["algorithm.warmup_steps=100"]
    code, output = cli(
        "search=dqn", "algorithm=per_dqn", *ranges, *BRIEF, "hydra.sweeper.n_trials=7"
    )
    assert code == 0, output
    assert "Trial 7" in output
    assert ": failed" in output
    trials, fresh = rlexp.load_runs("outputs/a"), rlexp.load_runs("outputs/a-winner")
    scores, (best,) = trials.groupby("config")["eval_return"].mean(), set(fresh["config"])
    assert (set(trials["seed"]), list(fresh["seed"])) == ({1000, 1001}, [1002, 1003, 1004])
    assert scores[best] == scores.max()

    again = ["experiment=winner", "seed=1000", "seeds=2", "name=b", *BRIEF[:2]]
    assert cli("--config-dir", "outputs/a", *again)[0] == 0
    repeated, chosen = rlexp.load_runs("outputs/b"), trials[trials["config"] == best]
    assert set(repeated["config"]) == {best}
    assert repeated["eval_return"].tolist() == chosen["eval_return"].tolist()


def test_an_interrupted_search_goes_on_with_the_same_trial(cli, monkeypatch):
    arguments, asked = ["search=reinforce", *BRIEF, "hydra.sweeper.n_trials=4"], []

    def launch(self, batch, initial_job_idx, plain=search.Trials.launch):
        asked.append(set(batch[0]))
        if len(asked) == 3:
            raise KeyboardInterrupt
        return plain(self, batch, initial_job_idx)

    monkeypatch.setattr(search.Trials, "launch", launch)
    assert cli(*arguments)[0] == 130
    code, output = cli(*arguments)
    assert (code, "(2 done)" in output) == (0, True), output
    assert len(asked) == 5
    assert asked[2] == asked[3]
    assert rlexp.load_runs("outputs/a")["config"].nunique() == 4
    assert "(4 done)" in cli(*arguments)[1]
    assert "done)" not in cli(*arguments, "hydra.sweeper.score=area", "hydra.sweeper.n_trials=1")[1]


@pytest.mark.parametrize("name", ["actor_critic", "cma_es", "ppo", "sarsa"])
def test_the_other_spaces_suit_their_algorithms(cli, name):
    assert (CONFIG_DIRECTORY / f"search/{name}.yaml").exists()
    code, output = cli(f"search={name}", *BRIEF, "hydra.sweeper.n_trials=2")
    assert (code, "failed" in output) == (0, False), output
    assert set(rlexp.load_runs("outputs/a-winner")["algorithm"]) == {name}


def test_the_slurm_preset_requeues(cli):
    code, output = cli("cluster=slurm", "--cfg", "hydra", "--package", "hydra.launcher")
    assert (code, "SlurmLauncher" in output, "max_num_timeout: 100" in output) == (0, True, True)


def test_a_submitit_job_saves_on_its_warning_and_ends_as_a_serial_run(tmp_path):
    common = ["-m", "total_steps=150000", "logger=none", "name=a", "workers=1"]
    for name in ("cluster", "serial"):
        (tmp_path / name).mkdir()
    process = start(tmp_path / "cluster", *common, "hydra/launcher=submitit_local")
    try:
        wait_for_progress(tmp_path / "cluster", 1)
        tasks = psutil.Process(process.pid).children(recursive=True)
        (task,) = [one for one in tasks if "submitit.core._submit" in one.cmdline()]
        os.kill(task.pid, signal.SIGUSR2)
        output = process.communicate(timeout=120)[0]
    finally:
        process.kill()
    assert process.returncode == 0, output
    assert command(tmp_path / "serial", *common)[0] == 0
    assert records(tmp_path / "cluster") == records(tmp_path / "serial") != {}
    (result,) = Path(tmp_path).glob("cluster/outputs/a/*/seed-0/result.json")
    assert len(json.loads(result.read_text())["resumed_at"]) == 1


@pytest.mark.parametrize(
    ("env", "steps", "threshold", "seeds"),
    [
        ("cartpole", 50_000, 475, 19),
        ("acrobot", 100_000, -100, 18),
        ("mountain_car", 120_000, -110, 15),
    ],
)
@pytest.mark.defaults
def test_tuned_defaults_are_reliable_on_seeds_that_did_not_choose_them(
    tmp_path, env, steps, threshold, seeds
):
    settings = [f"env={env}", f"total_steps={steps}", "seeds=20", "eval.period=1e9"]
    runs = train(tmp_path, "algorithm=double_dqn", *settings)
    assert sum(run.result()["eval_return"] >= threshold for run in runs) >= seeds


def test_a_search_with_ones_own_option_repeats_and_refuses_changed_code(cli, monkeypatch):
    Path("mine/env").mkdir(parents=True)
    Path("mine/env/short.yaml").write_text("# @package _global_\ndefaults: [cartpole]\n")
    arguments = ["--config-dir", "mine", "search=sarsa", "env=short", *BRIEF, "name=why?"]
    code, output = cli(*arguments, "hydra.sweeper.n_trials=1")
    assert (code, Path("outputs/why?/search.db").exists()) == (0, True), output
    again = shlex.split(output.partition("again: rlexp-train")[2].splitlines()[0])
    assert cli(*again, "logger=none")[0] == 0
    monkeypatch.setattr("rlexp.train.fingerprint", lambda *_: {"rlexp": "edited"})
    code, output = cli(*arguments, "hydra.sweeper.n_trials=2")
    assert (code, "accept_changed_code" in output) == (2, True)
