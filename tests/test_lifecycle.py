"""Crashes, stalls and signals cost only the runs that they concern."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from helpers import TESTS, job_of, start, wait_until
from test_sweeps import survivors

from rlexp.envs.build import DYNAMICS_AND_TIME_LIMITS
from rlexp.envs.registration import TASKS_AND_TIME_LIMITS
from rlexp.launch import progress
from rlexp.runner import pool, supervision
from rlexp.tracking.failures import is_transient

pytestmark = pytest.mark.supervised

COMMON = ["algorithm=reinforce", "eval.episodes=0", "logger=none", "name=a"]
GATED = ["env=gym", "env.factory=lifecycle_examples.Gated", "total_steps=10000"]
FRAGILE = [
    "env=gym",
    "env.factory=lifecycle_examples.RareInput",
    "network=custom",
    "network._target_=lifecycle_examples.build_fragile_network",
    "total_steps=300",
    "workers=1",
]


@pytest.fixture(autouse=True)
def skip_figures(monkeypatch):
    """A report's figures take longer than these tests' training. Subprocess tests draw them."""

    def write_page(jobs, _):
        (jobs[0].study / "report.html").touch()

    monkeypatch.setattr("rlexp.launch.study._report", write_page)


@pytest.fixture
def workers(monkeypatch):
    """The workers that have been given a task, the latest last."""
    submitted = []

    def submit(worker, task, original=pool.Worker.submit):
        original(worker, task)
        submitted.append(worker)

    monkeypatch.setattr(pool.Worker, "submit", submit)
    return submitted


@pytest.fixture
def short_timeouts(monkeypatch):
    """Only for a worker that has announced its hang, so that a slow machine causes no stall."""

    def extend(worker, timeout, original=pool.Worker._extend):
        pids = [worker.pid]
        with suppress(psutil.Error):  # An isolated environment is a descendant.
            pids += [child.pid for child in psutil.Process(worker.pid).children(recursive=True)]
        hanging = any(Path(f"hanging-{pid}").exists() for pid in pids)
        return 0.2 if hanging else original(worker, timeout)

    monkeypatch.setattr(pool.Worker, "_extend", extend)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.05)


@contextmanager
def run_in_background(function):
    """If `function` raises, the command in the body is interrupted instead of blocking the test."""

    def run():
        try:
            function()
        except BaseException:
            os.kill(os.getpid(), signal.SIGTERM)
            raise

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(run)
        yield
        future.result()


def read_results(directory=".", name="a"):
    paths = sorted(Path(directory).glob(f"outputs/{name}/*/seed-*/result.json"))
    return [json.loads(path.read_text()) | {"path": path.parent} for path in paths]


def get_statuses(directory="."):
    return sorted(result["status"] for result in read_results(directory))


def count_training(directory="."):
    return sum(x["status"] == "running" and x["steps"] > 0 for x in read_results(directory))


def has_checkpoint(result):
    return any(result["path"].glob("checkpoints/*.safetensors"))


def read_outcomes(name):
    """By seed: the status, the error and the policy."""
    return [
        (x["status"], x["error"], [path.read_bytes() for path in x["path"].glob("policy.*")])
        for x in read_results(name=name)
    ]


@pytest.mark.parametrize(
    ("mode", "seed_count", "status", "cause"),
    [
        ("raise", 3, "failed", "RuntimeError: the input is out of range"),
        ("crash", 2, "interrupted", "The worker was killed by SIGSEGV"),
    ],
)
def test_run_has_the_same_outcome_alone_and_in_a_batch_whose_network_fails(
    cli, mode, seed_count, status, cause
):
    arguments = [*COMMON, *FRAGILE, f"+network.mode={mode}"]
    code, output = cli(*arguments, "seed=1", f"seeds={seed_count}")
    batched = read_outcomes("a")
    assert (code, cause in output, "Traceback" in output) == (1, True, False), output
    assert {outcome[0] for outcome in batched} == {"finished", status}
    for seed in range(1, 1 + seed_count):
        cli(*arguments, f"seed={seed}", "name=alone")
    assert batched == read_outcomes("alone")
    assert all("in forward" in x["traceback"] for x in read_results() if x["error"])


def test_failure_is_narrowed_down_without_a_worker_too(cli, workers):
    arguments = [*COMMON, *FRAGILE, "+network.mode=exit", "seeds=4", "isolate_env=false"]
    assert cli(*arguments)[0] == 1
    assert [result["status"] for result in read_results()] == ["interrupted"] * 2 + ["finished"] * 2
    assert workers == []


def test_exit_or_crash_in_a_constructor_costs_only_its_job(cli):
    env = ["env=gym", "env.factory=lifecycle_examples.FaultyConstructor", "total_steps=20"]
    grid = ["-m", "env.kwargs.mode=exit,os_exit,kill,none", "workers=1"]
    code, output = cli(*grid, *COMMON, *env)
    assert (code, "3 of 4 runs failed" in output) == (1, True), output
    assert get_statuses() == ["finished", "interrupted", "interrupted", "interrupted"]
    for cause in ("SystemExit", "exited with code 0", "killed by SIGKILL"):
        assert cause in output
        assert any(cause in str(result["error"]) for result in read_results())
    assert Path("outputs/a/report.html").exists()


def test_exit_on_import_is_an_error_that_names_the_file(cli):
    Path("exiting_module.py").write_text("import sys\nsys.exit(0)\n")
    code, output = cli(*COMMON, "network=custom", "network._target_=exiting_module.Network")
    assert (code, "exiting_module.py raised SystemExit(0) on import" in output) == (2, True)


@pytest.mark.parametrize(
    ("mode", "cause"),
    [
        ("connection", "ConnectionError"),
        ("memory", "MemoryError"),
        ("exit", "SystemExit"),
        ("crash", "SIGABRT"),
    ],
)
def test_transient_fault_resumes_from_the_last_checkpoint(cli, mode, cause):
    arguments = [*COMMON, "env=gym", "env.factory=user_envs.Faulty", f"env.kwargs.mode={mode}"]
    arguments += ["total_steps=3000", "checkpoint_seconds=1e-3", "workers=1"]
    Path("fault_enabled").touch()
    code, output = cli(*arguments)
    (result,) = read_results()
    assert (code, cause in output, cause in result["error"]) == (1, True, True), output
    assert (result["status"], has_checkpoint(result)) == ("interrupted", True)
    Path("fault_enabled").unlink()
    assert cli(*arguments)[0] == cli(*arguments, "name=control", "isolate_env=false")[0] == 0
    assert read_results()[0]["resumed_at"][0] > 0
    assert read_outcomes("a") == read_outcomes("control")


def test_diverged_run_stays_failed(cli):
    unstable = ["algorithm.optimizer=sgd", "algorithm.lr=1e30", "algorithm.max_grad_norm=null"]
    for _ in range(2):
        assert cli(*COMMON, *unstable, "total_steps=2500", "checkpoint_seconds=1e-3")[0] == 1
        assert get_statuses() == ["failed"]


def test_wrapped_connection_error_is_transient():
    error = RuntimeError("the simulator is unreachable")
    assert not is_transient(error)
    error.__cause__ = ConnectionResetError()
    assert is_transient(error)


def test_stall_is_shown_and_sigterm_ends_the_command(cli, workers, short_timeouts, monkeypatch):
    def terminate_command():
        wait_until(lambda: "stalled" in lines[-1])
        os.kill(os.getpid(), signal.SIGTERM)

    def record_line(display, original=progress.Progress.line):
        lines.append(original(display))
        return lines[-1]

    lines = [""]
    monkeypatch.setattr(progress.Progress, "line", record_line)
    env = ["env=gym", "env.factory=lifecycle_examples.Hanging"]
    with run_in_background(terminate_command):
        code, output = cli(*COMMON, *env, "workers=1", "checkpoint_seconds=1e-3")
    (result,) = read_results()
    assert (code, f"kill {workers[-1].pid}" in output, "made no progress" in output) == (
        130,
        True,
        True,
    )
    assert (result["status"], has_checkpoint(result)) == ("interrupted", True)
    assert Path("outputs/a/report.html").exists()
    assert not psutil.pid_exists(workers[-1].pid)


def test_sigterm_to_a_stalled_worker_ends_only_the_runs_that_hang(cli, workers, short_timeouts):
    def terminate_worker():
        wait_until(lambda: any(Path().glob("outputs/a/*/*/.stalled")))
        os.kill(workers[-1].pid, signal.SIGTERM)

    arguments = [*COMMON, *FRAGILE, "seeds=2", "seed=1"]
    with run_in_background(terminate_worker):
        code, output = cli(*arguments, "+network.mode=native_hang")
    assert (code, "made no progress" in output) == (1, True), output
    assert [result["status"] for result in read_results()] == ["interrupted", "finished"]


def test_stop_waits_for_a_slow_logger(cli, workers, monkeypatch):
    def terminate_command():
        wait_until(count_training)
        os.kill(os.getpid(), signal.SIGTERM)
        wait_until(lambda: get_statuses() == ["interrupted"] and workers[-1].extra_timeout)
        monkeypatch.setattr(pool, "STOP_TIMEOUT_SECONDS", 0)
        monkeypatch.setattr(pool, "BUSY_STOP_TIMEOUT_SECONDS", 0)
        monkeypatch.setattr(pool, "INTERVAL_FACTOR", 0)

    Path("gate").touch()
    logger = ["logger._target_=lifecycle_examples.SlowClosingLogger", "+logger.seconds=1.5"]
    with run_in_background(terminate_command):
        assert cli(*COMMON, *GATED, *logger, "workers=1")[0] == 130
    assert Path("logger_closed").exists()


def test_repeated_sigint_to_one_worker_stops_only_its_runs(cli, workers):
    def interrupt_worker():
        wait_until(lambda: count_training() == 4)
        worker = workers[-1]
        for _ in range(3):
            with suppress(ProcessLookupError):
                os.kill(worker.pid, signal.SIGINT)
            wait_until(lambda: worker.stop_signal)
        wait_until(lambda: get_statuses().count("interrupted") == 2)
        Path("gate").unlink()

    Path("gate").touch()
    grid = ["-m", "env.kwargs.variant=0,1,2,3", "seeds=2", "workers=2"]
    with run_in_background(interrupt_worker):
        code, output = cli(*grid, *COMMON, *GATED)
    assert (code, "stopped by SIGINT" in output) == (1, True), output
    assert get_statuses() == ["finished"] * 6 + ["interrupted"] * 2
    assert all(has_checkpoint(x) for x in read_results() if x["status"] == "interrupted")


def test_workers_run_without_posix_signal_functions(cli, monkeypatch):
    supervision.prepare_workers()  # The standard library's fork server is for POSIX alone.
    for name in ("pthread_sigmask", "SIGUSR1", "SIGUSR2"):
        monkeypatch.delattr(signal, name)
    code, output = cli(*COMMON, "total_steps=50", "seeds=2", "workers=2")
    assert (code, get_statuses()) == (0, ["finished"] * 2), output


def test_only_a_single_built_in_job_trains_in_the_command_process():
    for env_id in [*DYNAMICS_AND_TIME_LIMITS, *TASKS_AND_TIME_LIMITS]:
        assert supervision.BUILT_IN_ENV_IDS.fullmatch(env_id)
    built_in = job_of().config
    assert not supervision.requires_worker(built_in)
    assert supervision.requires_worker(built_in, job_count=2)
    assert supervision.requires_worker(job_of("env=frozen_lake").config)
    assert supervision.requires_worker(built_in | {"network": {"_target_": "mine.Network"}})


def test_ctrl_c_spares_a_child_simulator_and_ctrl_z_suspends_the_workers(tmp_path):
    def get_steps():
        return read_results(tmp_path)[0]["steps"]

    env = ["env=gym", "env.factory=user_envs.ChildSimulator", "total_steps=1e9"]
    process = start(tmp_path, *COMMON, *env, "seeds=2", "workers=1")
    try:
        wait_until(lambda: count_training(tmp_path) == 2)
        descendants = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGSTOP)

        def are_idle():
            cpu_times = [child.cpu_times() for child in descendants]
            psutil.wait_procs(descendants, timeout=0.5)
            return cpu_times == [child.cpu_times() for child in descendants]

        wait_until(are_idle)
        steps = get_steps()
        os.killpg(process.pid, signal.SIGCONT)
        wait_until(lambda: get_steps() > steps)
        os.killpg(process.pid, signal.SIGINT)
        output = process.communicate(timeout=120)[0]
    finally:
        process.kill()
    assert (process.returncode, "Traceback" in output) == (130, False), output
    outcomes = [(x["status"], x["error"], has_checkpoint(x)) for x in read_results(tmp_path)]
    assert outcomes == [("interrupted", None, True)] * 2
    assert (tmp_path / "outputs/a/report.html").stat().st_size > 0
    assert survivors(tmp_path) == []


def test_closed_output_pipe_loses_no_work(tmp_path):
    env = ["env=gym", "env.factory=lifecycle_examples.Verbose", "total_steps=20000"]
    process = start(tmp_path, *COMMON, *env, "workers=1")
    try:
        next(line for line in process.stdout if line.startswith("step"))
        process.stdout.close()
        assert process.wait(240) == 0
    finally:
        process.kill()
    assert get_statuses(tmp_path) == ["finished"]
    assert (tmp_path / "outputs/a/report.html").stat().st_size > 0


SUBMITIT = ["-m", "hydra/launcher=submitit_local", "workers=1", "isolate_env=false"]


def get_submitit_tasks():
    tasks = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            tasks += [child] * ("submitit.core._submit" in child.cmdline())
    return tasks


def test_killed_submitit_task_is_reported_after_the_others_finish(cli, monkeypatch):
    def kill_first_task():
        wait_until(lambda: count_training() == 2)
        min(get_submitit_tasks(), key=lambda task: task.ppid()).kill()
        Path("gate").unlink()

    monkeypatch.setenv("PYTHONPATH", f"{TESTS}{os.pathsep}{TESTS.parent}")
    Path("gate").touch()
    with run_in_background(kill_first_task):
        code, output = cli(*SUBMITIT, "env.kwargs.variant=0,1", *COMMON, *GATED)
    assert (code, "ended early" in output, "1 of 2 runs" in output) == (1, True, True), output
    assert get_statuses() == ["finished", "interrupted"]
    assert Path("outputs/a/report.html").exists()


def test_ctrl_c_cancels_the_submitit_tasks(cli, monkeypatch):
    def interrupt_command():
        wait_until(count_training)
        os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setenv("PYTHONPATH", f"{TESTS}{os.pathsep}{TESTS.parent}")
    Path("gate").touch()
    with run_in_background(interrupt_command):
        code, output = cli(*SUBMITIT, *COMMON, *GATED)
    assert (code, get_statuses()) == (130, ["interrupted"]), output
    assert Path("outputs/a/report.html").exists()
    wait_until(lambda: not get_submitit_tasks(), timeout=10)
