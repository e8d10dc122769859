"""Studies of format 1, as scripts/write_format_fixture.py wrote them at version 0.1.0."""

import json
import tarfile

import numpy as np
import pytest
from helpers import TESTS

import rlexp
from rlexp.analysis.report import report

ARCHIVE = TESTS / "data/format_1.tar.xz"
with tarfile.open(ARCHIVE) as archive:
    MANIFEST = json.load(archive.extractfile("manifest.json"))
COMMANDS, POLICY_OUTPUTS = MANIFEST["commands"], MANIFEST["policy_outputs"]
INTERRUPTED = [name for name in COMMANDS if name.startswith("interrupted")]


@pytest.fixture
def outputs(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    for name, value in MANIFEST["variables"].items():
        monkeypatch.setenv(name, value)
    return tmp_path / "outputs"


def test_every_run_loads_and_is_reported(outputs, tmp_path):
    runs = rlexp.load_runs(outputs)
    assert runs["status"].value_counts().to_dict() == {"finished": 15, "interrupted": 5}
    curves = rlexp.load_curves(outputs / "greedy", "eval/return")
    assert curves["step"].tolist() == [0, 400, 800, 1200] * 2
    written = report([outputs / name for name in ("greedy", "softmax", "table")], tmp_path / "new")
    assert sum(len(entry.traces) for panel in written.panels for entry in panel.entries) == 4


@pytest.mark.parametrize("name", POLICY_OUTPUTS)
def test_a_policy_has_its_recorded_outputs_and_evaluates(outputs, evaluate, name):
    run = next((outputs / name).glob("*/seed-0"))
    policy = rlexp.load_policy(run)
    actual = policy.outputs(np.ones((1, 1, policy.spec.encoding.size), np.float32))
    np.testing.assert_allclose(actual.ravel(), POLICY_OUTPUTS[name], rtol=1e-4, atol=1e-5)
    code, output = evaluate(run, "--episodes", 1)
    assert (code, "Mean return" in output) == (0, name != "prediction"), output


@pytest.mark.parametrize("name", ["greedy", "table", "variable"])
def test_the_same_command_finds_its_finished_runs(outputs, cli, name):
    code, output = cli(*COMMANDS[name], "accept_changed_code=true")
    assert (code, "already finished and skipped" in output) == (0, True), output
    assert len(list((outputs / name).glob("*/seed-0"))) == 1


@pytest.mark.parametrize("name", INTERRUPTED)
def test_an_interrupted_run_resumes_from_its_checkpoint(outputs, cli, name):
    (run,) = (outputs / name).glob("*/seed-0")
    episodes_before = (run / "episodes.csv").read_bytes()
    code, output = cli(*COMMANDS[name], "accept_changed_code=true")
    assert code == 0, output
    result = json.loads((run / "result.json").read_text())
    assert (result["status"], result["steps"], result["resumed_at"]) == ("finished", 1200, [503])
    assert (run / "episodes.csv").read_bytes().startswith(episodes_before)
    if name == "interrupted_table":  # The study `table` is the same command, never interrupted.
        (expected,) = (outputs / "table").glob("*/seed-0/episodes.csv")
        assert (run / "episodes.csv").read_bytes() == expected.read_bytes()
        assert result["episodes_cut_at"] == []


def test_a_search_continues_from_its_database(outputs, cli):
    more_trials = ["hydra.sweeper.n_trials=3", "accept_changed_code=true"]
    code, output = cli(*COMMANDS["search"], *more_trials)
    assert (code, "(2 done)" in output, "Trial 3:" in output) == (0, True, True), output


@pytest.mark.parametrize("name", ["table", "variable"])
def test_a_stored_config_repeats_with_the_same_episodes(outputs, cli, name):
    (run,) = (outputs / name).glob("*/seed-0")
    code, output = cli("--repeat", str(run), "name=again")
    assert code == 0, output
    (repeated,) = (outputs / "again").glob("*/seed-0/episodes.csv")
    assert repeated.read_bytes() == (run / "episodes.csv").read_bytes()
