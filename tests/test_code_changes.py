"""Runs from different code or data are refused at launch, and kept apart in a report."""

import importlib
import json
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from helpers import job_of, parts_of, train
from studies import write_runs

import rlexp
from rlexp.analysis.compare import compare
from rlexp.analysis.notes import describe_comparability
from rlexp.code_records import TASK, find_changes
from rlexp.core import UsageError
from rlexp.launch.code_changes import require_same_code
from rlexp.runner import data_digests, source_digests
from rlexp.runner.fingerprint import fingerprint

SOURCES = {
    "__init__.py": "",
    "rewards.py": "SCALE = 1\n",
    "networks.py": "from probes import regularized\n",
    "envs.py": """
from user_envs import MatchBit
from .rewards import SCALE

class Scaled(MatchBit):
    def compute_reward(self, action):
        return SCALE

class Tracing(MatchBit):
    def __init__(self, path):
        with open(path, 'a') as file:
            file.write('constructed')
""",
}
BRIEF = ["env=gym", "total_steps=20", "eval.period=20", "eval.episodes=1"]
BRIEF += ["isolate_env=false", "workers=1"]  # In this process, whose modules `edit` unloads.
SCALED = [*BRIEF, "env.factory=my_project.envs.Scaled"]
NETWORK = [
    "algorithm=reinforce",
    "network=custom",
    "network._target_=my_project.networks.regularized",
]


def unload_project():
    for name in [name for name in sys.modules if name.startswith("my_project")]:
        del sys.modules[name]
    importlib.invalidate_caches()


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Creates my_project in the working directory. Returns a function that edits its files."""

    def write_source(name, text):
        (tmp_path / "my_project" / name).write_text(text)
        unload_project()

    (tmp_path / "my_project").mkdir()
    for name, text in SOURCES.items():
        write_source(name, text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Edits come within one second.
    yield write_source
    unload_project()


def get_scores(directory, **options):
    return {
        panel.task: {entry.label: entry.scores["final"].tolist() for entry in panel.entries}
        for panel in compare(rlexp.load_runs(directory), **options)
    }


def get_caveats(directory, **options):
    return " ".join(describe_comparability(compare(rlexp.load_runs(directory), **options)[0]))


def fingerprint_of(*overrides, modules=()):
    return fingerprint(job_of(*overrides).config, modules)


def test_an_edited_environment_is_rejected_across_the_task_and_reported_separately(edit):
    train("outputs", *SCALED, "algorithm=sarsa")
    edit("rewards.py", "SCALE = 2\n")
    with pytest.raises(UsageError, match=r"^my_project/rewards\.py has changed since .*sarsa"):
        train("outputs", *SCALED, "algorithm=reinforce")
    train("outputs", *SCALED, "algorithm=reinforce", "accept_changed_code=true")
    train("outputs", *SCALED, "algorithm=sarsa", "name=new")
    task = "my_project.envs.Scaled"
    assert sorted(get_scores("outputs").values(), key=len) == [
        {"sarsa": [10]},
        {"reinforce": [20], "sarsa": [20]},
    ]
    assert list(get_scores("outputs")) == [f"{task} (code version {n})" for n in (1, 2)]
    assert "code versions differ in my_project/rewards.py" in get_caveats("outputs")
    accepted = {"directory": "outputs/study", "accept_changed_code": True}
    assert get_scores(**accepted) == {task: {"reinforce": [20], "sarsa": [10]}}
    assert "configurations differ in my_project/rewards.py" in get_caveats(**accepted)


def test_an_edited_network_affects_only_its_own_configuration(edit):
    train("outputs", *SCALED, *NETWORK)
    edit("networks.py", "from probes import regularized\nWIDTH = 3\n")
    train("outputs", *SCALED, "algorithm=sarsa")
    with pytest.raises(UsageError, match=r"^my_project/networks\.py has changed"):
        train("outputs", *SCALED, *NETWORK, "seed=1")
    train("outputs", *SCALED, *NETWORK, "seed=1", "accept_changed_code=true")
    assert list(get_scores("outputs").values()) == [{"reinforce": [10, 10], "sarsa": [10]}]
    assert "pooled runs of reinforce differ in my_project/networks.py" in get_caveats("outputs")


def test_comments_docstrings_formatting_and_unrelated_files_are_no_change(edit):
    before = fingerprint_of(*SCALED)
    edit("rewards.py", '"""Rewards."""\r\n\r\n# The scale.\r\nSCALE=(\r\n  0x1\r\n)\r\n')
    edit("envs.py", SOURCES["envs.py"].replace("'", '"'))
    edit("plots.py", "import os\n")
    assert fingerprint_of(*SCALED) == before


def test_a_dynamic_import_makes_the_whole_package_count(edit):
    edit("rewards.py", "import importlib\nSCALE = importlib.import_module(__name__[:10])\n")
    assert "env_source:my_project/networks.py" in fingerprint_of(*SCALED)


def test_a_process_records_the_code_that_it_imported(edit):
    before = parts_of(*SCALED).code
    Path("my_project/rewards.py").write_text("SCALE = 2\n")
    assert parts_of(*SCALED).code == before
    unload_project()
    assert find_changes(before, parts_of(*SCALED).code) == ["env_source:my_project/rewards.py"]


def test_the_files_that_a_glob_pattern_matches_are_compared(edit):
    Path("data").mkdir()
    Path("data/a.txt").write_text("1")
    settings = [*BRIEF, "env.factory=env_examples.Options", "+env.kwargs.limit='data/*.txt'"]
    train("outputs", *settings)
    Path("data/a.txt").write_text("5")
    with pytest.raises(UsageError, match=r"^data/\*\.txt \(env\.kwargs\.limit\) has changed"):
        train("outputs", *settings, "seed=1")


def test_an_edited_data_file_is_rejected_and_never_pooled(edit, tmp_path, monkeypatch):
    settings = [*BRIEF, "algorithm=sarsa", "env.factory=user_envs.DataFile", "total_steps=300"]
    settings += ["eval.period=300", "+env.kwargs.path=scale.txt"]
    Path("scale.txt").write_text("1")
    train("outputs", *settings)
    Path("moved").mkdir()
    for name in ("scale.txt", "outputs"):
        shutil.move(name, "moved")
    monkeypatch.chdir("moved")
    train("outputs", *settings, "seed=1")
    Path("scale.txt").write_text("5")
    with pytest.raises(UsageError, match=r"^scale\.txt \(env\.kwargs\.path\) has changed"):
        train("outputs", *settings, "seed=2")
    train("outputs", *settings, "seed=2", "accept_changed_code=true")
    assert list(get_scores("outputs").values()) == [{"sarsa": [10, 10]}, {"sarsa": [50]}]


@pytest.mark.parametrize("threshold", [1, 2**24])
def test_every_path_in_a_config_counts_by_its_key(edit, tmp_path, monkeypatch, threshold):
    monkeypatch.setattr(data_digests, "CACHE_THRESHOLD_BYTES", threshold)
    for name in ("HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    Path("secret/levels").mkdir(parents=True)
    Path("secret/levels/loop").symlink_to(tmp_path / "secret")
    Path("secret/levels/1.txt").write_text("1")
    config = job_of(*SCALED, *NETWORK).config
    config["env"]["kwargs"] = {"maps": [["~/secret/levels/1.txt"]], "levels": "secret"}
    config["env"]["wrappers"] = [{"_target_": "a.B", "table": str(tmp_path / "secret/levels")}]
    config["network"]["weights"] = "./secret/levels/1.txt"
    before = fingerprint(config, [])
    Path("secret/.DS_Store").write_text("hidden")
    assert (fingerprint(config, []), "secret" in json.dumps(before)) == (before, False)
    Path("secret/levels/1.txt").write_text("22")
    assert find_changes(before, fingerprint(config, [])) == [
        "data:env.kwargs.levels",
        "data:env.kwargs.maps.0.0",
        "data:env.wrappers.0.table",
        "data:network.weights",
    ]


def test_outputs_and_strings_that_happen_to_be_paths_are_no_change(edit):
    config = job_of(*SCALED, "algorithm=td_prediction", "algorithm.policy=env", "name=a").config
    paths = {"render_mode": "ansi", "log_dir": "x", "trace": "outputs/a", "file": "a.log"}
    config["env"]["kwargs"] = paths | {"decimal": ".", "root": ".", "new": "y", "text": "\0" * 999}
    directories = [Path(name) for name in [*paths.values(), "env"]]
    for directory in directories:
        directory.mkdir(parents=True)
        (directory / "file").write_text("1")
    before = fingerprint(config, [])
    Path("y").mkdir()
    for directory in [*directories, Path("y")]:
        (directory / "file").write_text("2")
    assert find_changes(before, fingerprint(config, [])) == []


def test_a_file_that_the_environment_writes_is_not_compared_and_the_report_says_so(edit):
    Path("trace.txt").write_text("from an earlier study")
    settings = [*BRIEF, "env.factory=my_project.envs.Tracing", "+env.kwargs.path=trace.txt"]
    for override in ("seed=0", "seed=1", "algorithm=q_learning"):
        train("outputs", "algorithm=sarsa", *settings, override)
    (scores,) = get_scores("outputs").values()
    assert {label: len(x) for label, x in scores.items()} == {"q_learning": 1, "sarsa": 2}
    assert "contents of env.kwargs.path are not compared" in get_caveats("outputs")


def test_the_version_of_an_environments_package_counts(tmp_path):
    code = fingerprint_of(modules=["gymnasium.envs.toy_text.taxi"])
    assert code["env_source:gymnasium"].split()[0] == version("gymnasium")
    write_runs(tmp_path, [], [1], code=code | {"env_source:gymnasium": "0.29.1 0"})
    job = job_of(f"output_dir={tmp_path}", "name=a", "algorithm=ppo")
    with pytest.raises(UsageError, match=rf"^gymnasium \(0.29.1 to {version('gymnasium')}\) has"):
        require_same_code(job, code)
    require_same_code(job, code | {TASK: "another task"})
    require_same_code(job, fingerprint_of())  # The compiled environment uses no package.


def test_an_edit_to_rlexp_names_the_file_and_its_comments_do_not_count(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(source_digests, "RLEXP_DIRECTORY", tmp_path / "rlexp")
    (tmp_path / "rlexp").mkdir()
    digests = []
    for text in ("a = 1", "a=1  # One.", "a = 2"):
        (tmp_path / "rlexp/rules.py").write_text(text)
        digests.append(source_digests.hash_rlexp.__wrapped__())
    assert digests[0] == digests[1]
    assert source_digests.find_changed_rlexp_files(*digests[1:]) == ["rlexp/rules.py"]


def test_a_legacy_record_makes_no_claim_about_the_environment(edit):
    code = fingerprint_of(*SCALED)
    write_runs("outputs", ["env=gym", SCALED[-1]], [1], code={"rlexp": "0", "my_project": "0"})
    write_runs("outputs", ["env=gym", SCALED[-1], "algorithm=ppo"], [2], code=code)
    assert get_scores("outputs") == {"my_project.envs.Scaled": {"dqn": [1], "ppo": [2]}}
    assert get_caveats("outputs") == (
        "The compared configurations differ in rlexp. "
        "Some runs are from rlexp 0.1.0, so their code cannot be compared."
    )
    with pytest.raises(UsageError, match=r"^rlexp has changed"):
        require_same_code(job_of("env=gym", SCALED[-1], "name=a", "total_steps=100"), code)
