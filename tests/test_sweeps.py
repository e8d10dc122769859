"""Whole commands, with their worker processes."""

import json
import os
import shutil
import signal
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
from helpers import ALGORITHMS, TESTS, command, job_of, probe, start
from offline_wandb import read_runs

import rlexp
from rlexp.launch.progress import Progress

SERIAL = ["total_steps=50", "eval.period=50", "logger=none", "workers=1", "name=a"]


def test_an_override_applies_where_it_fits(cli):
    grid = ["algorithm=dqn,reinforce", "network=linear,mlp", "buffer=uniform,prioritized"]
    fixed = ["algorithm.baseline=false", "algorithm.batch_size=5", "network.hidden=[7]"]
    code, output = cli("-m", *grid, *fixed, *SERIAL)
    assert code == 0, output
    assert "6 jobs, 6 runs" in output
    runs = rlexp.load_runs("outputs/a")
    columns = ["algorithm", "network", "buffer", "algorithm.baseline", "algorithm.batch_size"]
    rows = runs[[*columns, "network.hidden"]].astype(object).fillna("-").to_numpy().tolist()
    assert rows == [
        ["dqn", "linear", "prioritized", "-", 5, "-"],
        ["dqn", "linear", "uniform", "-", 5, "-"],
        ["dqn", "mlp", "prioritized", "-", 5, (7,)],
        ["dqn", "mlp", "uniform", "-", 5, (7,)],
        ["reinforce", "linear", "-", False, "-", "-"],
        ["reinforce", "mlp", "-", False, "-", (7,)],
    ]
    assert "dqn network=linear buffer=prioritized" in output


def test_a_custom_target_leaves_the_other_networks_alone(cli):
    own = ["network._target_=probes.regularized", "+network.width=4"]
    code, output = cli("-m", "network=mlp,custom", *own, *SERIAL)
    assert code == 0, output
    targets = rlexp.load_runs("outputs/a").set_index("network")["network._target_"].to_dict()
    assert targets == {"custom": "probes.regularized", "mlp": "rlexp.networks.modules.mlp"}


def test_a_configuration_has_one_true_name(cli):
    assert cli("-m", "algorithm=per_dqn,dqn", "buffer=uniform,prioritized", *SERIAL)[0] == 0
    assert cli("algorithm=per_dqn", "seeds=2", *SERIAL)[0] == 0
    names = rlexp.load_runs("outputs/a")[["algorithm", "buffer"]].to_numpy().tolist()
    assert names == [["dqn", "prioritized"], ["dqn", "prioritized"], ["dqn", "uniform"]]


def test_runs_land_where_the_command_was_given(cli):
    assert cli("-m", "seed=0,1", "hydra.job.chdir=true", *SERIAL)[0] == 0
    assert len(list(Path().glob("outputs/a/*/seed-*/policy.safetensors"))) == 2


def test_the_demo_is_the_sweep_of_five(cli):
    code, output = cli("experiment=demo", "algorithm.baseline=false", *SERIAL)
    assert code == 0, output
    runs = rlexp.load_runs("outputs/a")
    assert runs.groupby("algorithm")["seed"].agg(list).to_dict() == {
        name: list(range(10)) for name in ALGORITHMS
    }
    assert Path("outputs/a/curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_seed_is_trained_once_and_a_study_can_grow(cli):
    assert "1 job, 4 runs" in cli("-m", "seed=0,1", "seeds=3", *SERIAL)[1]
    before = {path: path.stat().st_mtime_ns for path in Path().glob("outputs/a/*/seed-*/*")}
    assert "4 already finished" in cli("seeds=5", *SERIAL)[1]
    assert "5 already finished" in cli("-m", "seeds=5", *SERIAL)[1]
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert rlexp.load_runs("outputs/a")["seed"].tolist() == list(range(5))


@pytest.mark.parametrize("choice", ["hydra/sweeper=basic", "hydra/launcher=joblib"])
def test_hydras_own_sweeper_and_launcher_work(cli, choice):
    single = ["hydra.launcher.n_jobs=1"] * ("launcher" in choice)
    assert cli("-m", choice, "algorithm=dqn,reinforce", *SERIAL, *single)[0] == 0
    assert rlexp.load_runs("outputs/a")["status"].tolist() == ["finished"] * 2


def test_workers_change_no_bit(tmp_path, cli):
    common = ["total_steps=3000", "logger=none", "algorithm=per_dqn"]
    ways = [["seeds=3", "workers=1"], ["seeds=3", "workers=3"], ["-m", "seed=0,1,2", "workers=2"]]
    records = []
    for index, way in enumerate(ways):
        run = partial(command, tmp_path) if index else cli
        code, output = run(*way, *common, f"name={index}")
        assert code == 0, output
        files = sorted(tmp_path.glob(f"outputs/{index}/*/seed-*/[ep]*"))
        records.append([(path.parts[-3:], path.read_bytes()) for path in files])
    assert len(records[0]) == 9
    assert records[0] == records[1] == records[2]


@pytest.mark.parametrize(
    ("way", "processes"),
    [
        (["seeds=1"], 1),
        (["seeds=4", "workers=2"], 2),
        (["-m", "algorithm=dqn,double_dqn,reinforce", "seeds=2", "workers=2"], 2),
    ],
)
def test_each_process_takes_one_thread(tmp_path, way, processes):
    """The user's module lies in the working directory, and workers must find it too."""
    shutil.copy(TESTS / "probes.py", tmp_path)
    rest = [*probe("Threads"), "total_steps=30000", "eval.episodes=0", "logger=none"]
    variables = {"PYTHONPATH": str(TESTS.parent), "OMP_NUM_THREADS": "4"}
    code, output = command(tmp_path, *way, *rest, **variables)
    assert code == 0, output
    notes = [json.loads(path.read_text()) for path in tmp_path.glob("threads-*.json")]
    assert [set(counts) for counts in notes] == [{1}] * processes


def survivors(directory):
    """The processes that still work in `directory`, after a moment for helpers to end.

    The test process's own children, such as multiprocessing's resource tracker, are excluded.
    """
    for _ in range(50):
        found = [
            process
            for process in psutil.process_iter(["cwd", "cmdline", "ppid"])
            if process.info["cwd"] == str(directory) and process.info["ppid"] != os.getpid()
        ]
        if not found:
            break
        time.sleep(0.1)
    return [process.info["cmdline"] for process in found]


def test_one_raising_job_fails_alone(tmp_path):
    grid = ["-m", "env.kwargs.fault=0,raise,1,construct", *probe("Faulty")]
    code, output = command(tmp_path, *grid, "total_steps=100", "eval.episodes=0", "name=a")
    assert code == 1
    assert "2 of 4 runs failed" in output
    assert "the wheel came off" in output
    assert "no licence" in output
    assert "Traceback" not in output
    statuses = rlexp.load_runs(tmp_path).set_index("env.kwargs.fault")["status"].to_dict()
    assert statuses == {0: "finished", 1: "finished", "raise": "failed", "construct": "failed"}
    exits = {run.config["env"]["kwargs"]["fault"]: run.exit_code for run in read_runs(tmp_path)}
    assert exits == {0: 0, 1: 0, "raise": 1, "construct": 1}
    assert survivors(tmp_path) == []


def wait_for_progress(directory, count):
    for _ in range(900):
        results = [json.loads(path.read_text()) for path in directory.glob("*/a/*/*/result.json")]
        if sum(result["steps"] > 0 for result in results) == count:
            return
        time.sleep(0.1)
    pytest.fail("Training never began.")


@pytest.mark.parametrize(
    ("way", "stop"),
    [
        (["workers=1"], lambda pid: os.kill(pid, signal.SIGUSR1)),
        (["workers=2"], lambda pid: os.killpg(pid, signal.SIGINT)),
        (["-m", "workers=2"], lambda pid: os.kill(pid, signal.SIGTERM)),
    ],
    ids=["pre-emption", "Ctrl-C with workers", "SIGTERM in a sweep"],
)
def test_a_running_run_is_locked_and_can_be_stopped(tmp_path, cli, way, stop):
    endless = [*way, "total_steps=1e9", "seeds=2", "name=a"]
    process = start(tmp_path, *endless)
    try:
        wait_for_progress(tmp_path, 2)
        code, output = cli(*endless)
        assert code == 2
        assert "being trained by another process" in output
        assert rlexp.load_runs(tmp_path)["status"].tolist() == ["running"] * 2
    finally:
        stop(process.pid)
        output = process.communicate(timeout=60)[0]
        os.chdir("/")
    assert process.returncode == 130, output
    assert "Traceback" not in output
    assert rlexp.load_runs(tmp_path)["status"].tolist() == ["interrupted"] * 2
    assert len(list(tmp_path.glob("outputs/a/*/*/checkpoints/*.safetensors"))) == 2
    assert [bool(run.history) for run in read_runs(tmp_path)] == [True] * 2
    assert survivors(tmp_path) == []


def test_progress_counts_the_steps_of_an_interrupted_run(tmp_path):
    job = job_of(f"output_dir='{tmp_path}'", "name=a", "seeds=2", "total_steps=1000")
    folder = job.run_folder(0)
    folder.path.mkdir(parents=True)
    folder.write_result({"status": "interrupted", "steps": 500})
    assert Progress([job]).line().startswith(" 25%  0 of 2 runs")
