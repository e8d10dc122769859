"""The real client, offline or against a server on loopback."""

import json
import os
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers import TESTS, command, start
from offline_wandb import read_run, read_runs
from test_sweeps import wait_for_progress
from wandb_service import Server, history

import rlexp
from rlexp.tracking import wandb_logger

BRIEF = ["total_steps=1500", "eval.period=500", "name=a", "workers=1"]


@pytest.fixture
def service():
    with Server() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def user(home, service, key=None):
    """Someone with no W&B settings but a key, whose W&B is the loopback server."""
    return {
        "HOME": str(home),
        "NETRC": str(home / "netrc"),
        "WANDB_CONFIG_DIR": str(home),
        "WANDB_CACHE_DIR": str(home),
        "WANDB_DATA_DIR": str(home),
        "WANDB_BASE_URL": f"http://127.0.0.1:{service.server_port}",
        "WANDB_API_KEY": key,
        "WANDB_MODE": None,
        "A_SECRET": "hunter2",
    }


def test_without_a_login_runs_are_offline_and_mirror_the_folders(tmp_path, service):
    sweep = ["-m", "algorithm=dqn,reinforce", "seeds=2"]
    code, output = command(tmp_path, *sweep, *BRIEF, **user(tmp_path, service))
    assert code == 0, output
    assert service.seen == []
    hints = [line for line in output.splitlines() if "wandb" in line.lower()]
    assert hints == ["W&B ran offline. To upload: wandb sync outputs/a/wandb/offline-run-*"]

    mirrored, curves = read_runs(tmp_path), rlexp.load_curves(tmp_path / "outputs")
    (summary,) = read_runs(tmp_path, "summary")
    assert all(name in summary.text for name in ("tables/scores", "tables/pairs", "figures/curves"))
    assert "tables/runs" not in summary.text
    assert len(mirrored) == 4
    for run in mirrored:
        own = curves[curves["seed"] == run.config["seed"]]
        own = own[own["algorithm"] == run.config["choices"]["algorithm"]]
        assert run.header["run_group"] == f"a/{own['config'].iloc[0]}"
        assert run.config["total_steps"] == 1500
        assert run.records["metric"][0]["step_metric"] == "step"
        for metric in ("eval/return", "train/loss"):
            sent = [[row["step"], row[metric]] for row in run.history if metric in row]
            assert sent == own.loc[own["metric"] == metric, ["step", "value"]].to_numpy().tolist()
        assert any("train/return" in row for row in run.history)
        assert (run.summary["status"], run.exit_code) == ("finished", 0)
        assert set(run.records).isdisjoint({"files", "environment", "stats", "output_raw"})


def test_a_logged_in_user_is_online_and_sends_no_secret_or_code(tmp_path, service):
    secrets = ["env.id=probes:Faulty-v0", "env.kwargs.fault=${oc.env:A_SECRET}", "seeds=2"]
    secrets += ["env.kwargs.share=0", "name=${env.kwargs.fault}"]
    code, output = command(tmp_path, *BRIEF, *secrets, **user(tmp_path, service, "k" * 40))
    assert code == 0, output
    assert "offline" not in output
    streams = {path for path, body in service.seen if "eval/return" in body and "stream" in path}
    assert len(streams) == 2
    sent = "".join(body for _, body in service.seen)
    assert "oc.env:A_SECRET" in sent
    assert '"final iqm"' in sent, output
    assert "policy-" not in sent
    for private in ("hunter2", str(tmp_path), "train.py", "requirements", "wandb-metadata"):
        assert private not in sent


def test_a_refusing_server_costs_no_run(tmp_path, service):
    service.status = 401
    code, output = command(tmp_path, *BRIEF, "seeds=2", **user(tmp_path, service, "k" * 40))
    assert code == 0, output
    assert "W&B is logging offline" in output
    assert [run.summary["status"] for run in read_runs(tmp_path)] == ["finished"] * 2


def test_a_resumed_run_goes_on_with_its_online_curve(tmp_path, service):
    arguments = ["total_steps=100000", "name=a", "workers=1"]
    variables = user(tmp_path, service, "k" * 40)
    process = start(tmp_path, *arguments, **variables)
    wait_for_progress(tmp_path, 1)
    process.terminate()
    process.communicate(timeout=60)
    code, output = command(tmp_path, *arguments, **variables)
    assert (code, "offline" in output) == (0, False), output
    run = rlexp.load_runs(tmp_path / "outputs").iloc[0]
    assert len(run["resumed_at"]) == 1
    steps = [row["step"] for row in history(service, run["id"]) if "eval/return" in row]
    assert steps == list(range(0, 100_001, 5000))


def test_rate_limits_lose_no_row_and_a_policy_is_sent_on_request(tmp_path, service):
    service.limited = {"/graphql", "file_stream"}
    code, output = command(
        tmp_path, *BRIEF, "logger.artifacts=true", **user(tmp_path, service, "k" * 40)
    )
    assert (code, "offline" in output, service.limited) == (0, False, set()), output
    run = rlexp.load_runs(tmp_path / "outputs").iloc[0]
    steps = [row["step"] for row in history(service, run["id"]) if "eval/return" in row]
    assert steps == [0, 500, 1000, 1500]
    assert f"policy-{run['id']}" in "".join(body for _, body in service.seen)


def test_a_server_that_goes_away_costs_no_run(tmp_path, service, cli, monkeypatch):
    for name, value in user(tmp_path, service, "k" * 40).items():
        monkeypatch.setenv(name, value or "online")
    monkeypatch.setitem(wandb_logger.SETTINGS, "finish_timeout", 1)

    def log(self, seed, step, values, plain=wandb_logger.WandbLogger.log):
        if step == 500:
            service.shutdown()
            service.server_close()
        plain(self, seed, step, values)

    monkeypatch.setattr(wandb_logger.WandbLogger, "log", log)
    code, output = cli(*BRIEF)
    assert code == 0, output
    assert rlexp.load_runs(tmp_path / "outputs")["status"].tolist() == ["finished"]
    (kept,) = tmp_path.glob("outputs/a/wandb/run-*")
    assert [x["step"] for x in read_run(kept).history if "eval/return" in x] == [0, 500, 1000, 1500]

    upload_command = shlex.split(output.partition("To upload the rest: ")[2].splitlines()[0])
    with Server() as restarted:
        threading.Thread(target=restarted.serve_forever, daemon=True).start()
        tool(tmp_path, restarted, *upload_command)
        restarted.shutdown()
    rows = history(restarted, rlexp.load_runs(tmp_path / "outputs")["id"][0])
    assert [row["step"] for row in rows if "eval/return" in row] == [0, 500, 1000, 1500]


def test_wandb_variables_apply_unless_a_key_overrides_them(cli, tmp_path, monkeypatch):
    names = ("PROJECT", "ENTITY", "RUN_GROUP", "JOB_TYPE", "NAME", "NOTES", "TAGS", "DIR")
    for name in names:
        monkeypatch.setenv(f"WANDB_{name}", f"my_{name.lower()}")
    code, output = cli("total_steps=20", "workers=1", "-m", "seed=0", "name=a")
    assert (code, "wandb sync my_dir/wandb/offline-run-*" in output) == (0, True), output
    (run,) = read_runs(tmp_path / "my_dir")
    expected = {
        name: f"my_{name}" for name in ("project", "entity", "run_group", "job_type", "notes")
    }
    expected |= {"display_name": "my_name/seed-0", "tags": ["my_tags"]}
    assert {name: run.header[name] for name in expected} == expected

    monkeypatch.delenv("WANDB_DIR")
    assert cli("total_steps=20", "workers=1", "logger.project=p", "logger.entity=e")[0] == 0
    (run,) = read_runs(tmp_path / "outputs")
    assert (run.header["project"], run.header["entity"]) == ("p", "e")


def tool(home, service, *arguments):
    variables = os.environ | user(home, service, "k" * 40) | {"WANDB_MODE": "online"}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{variables['PATH']}"
    done = subprocess.run(
        arguments, cwd=home, env=variables, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_a_sweeps_agent_drives_the_example(tmp_path, service):
    service.sweep = (TESTS.parent / "examples/wandb_sweep.yaml").read_text()
    service.trial = {
        "algorithm.lr": 1e-05,
        "algorithm.n_step": 3,
        "total_steps": 1200,
        "workers": 1,
    }
    output = tool(tmp_path, service, "wandb", "agent", "--count", "1", "team/other/tuning")
    runs = rlexp.load_runs(tmp_path / "outputs")
    assert runs["algorithm.lr"].tolist() == [1e-5] * 5, output
    row, _ = history(service, "trial")
    assert row["score"] == pytest.approx(runs["eval_return"].mean())
    opened = [one for one in service.variables("upsertBucket") if one.get("name")]
    assert {one["name"] for one in opened if one.get("sweep")} == {"trial"}
    assert {one["project"] for one in opened if one["name"] in set(runs["id"])} == {"other"}
    assert all(history(service, name) for name in runs["id"])


def test_the_workspace_has_grouped_curves_scores_and_parallel_coordinates(tmp_path, service):
    output = tool(tmp_path, service, "rlexp-workspace", "team", "--study", 'it\'s a "test"')
    assert "/team/rlexp?nw=" in output
    (saved,) = service.variables("upsertView")
    view = json.loads(saved["spec"])["section"]
    panels = [x for section in view["panelBankConfig"]["sections"] for x in section["panels"]]
    curves = {"xAxis": "step", "metrics": ["eval/return"], "groupArea": "stderr"}
    assert panels[0]["config"].items() >= curves.items()
    assert [x["viewType"] for x in panels[2:4]] == ["Bar Chart", "Parallel Coordinates Plot"]
    (runs,) = view["runSets"]
    assert runs["grouping"] == [{"section": "run", "name": "group"}]
    assert json.dumps('it\'s a "test"') in json.dumps(runs["filters"])
