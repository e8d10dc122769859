"""A report states the settings that differ, and shows none that came from a variable."""

import csv

import pytest
import yaml
from helpers import job_of, train
from studies import write_runs

import rlexp
from rlexp.analysis.compare import compare
from rlexp.analysis.load import load_studies
from rlexp.analysis.notes import describe_comparability, notes
from rlexp.analysis.report import Wishes, report
from rlexp.analysis.sensitivity import sensitivities
from rlexp.analysis.tables import tables_of
from rlexp.analysis.terminal import print_report
from rlexp.analysis.webpage import render_page
from rlexp.core import UsageError
from rlexp.runner.fingerprint import fingerprint

VARIABLE = "${oc.env:UNSET_VARIABLE}"


def get_swept_keys(directory):
    return [x.key for x in sensitivities(*compare(rlexp.load_runs(directory)))]


def test_settings_from_tuned_files_are_stated_but_not_plotted_as_swept(tmp_path, capsys):
    for final, network in enumerate(["linear", "mlp"]):
        write_runs(tmp_path, [f"network={network}"], [final])
    report([tmp_path], tmp_path)
    lines = [x for x in capsys.readouterr().out.splitlines() if "algorithm.gamma=" in x]
    with (tmp_path / "report/settings.csv").open() as file:
        rows = {row["configuration"]: row for row in csv.DictReader(file)}
    for network, expected in {
        "linear": {"algorithm.gamma": "0.99", "algorithm.lr": "0.004", "algorithm.n_step": "1"},
        "mlp": {"algorithm.gamma": "0.995", "algorithm.lr": "0.005", "algorithm.n_step": "3"},
    }.items():
        assert expected.items() <= rows[f"dqn network={network}"].items()
        (line,) = [line for line in lines if f"network={network}" in line]
        assert {f"{key}={value}" for key, value in expected.items()} <= set(line.split())
    assert [rows[x]["network.hidden"] for x in sorted(rows)] == ["", "[64,64]"]
    assert "algorithm.batch_size" not in rows["dqn network=mlp"]
    assert "algorithm.n_step" in (tmp_path / "report.html").read_text()
    assert get_swept_keys(tmp_path) == ["network"]
    write_runs(tmp_path, ["algorithm.lr=0.1"], [3])
    assert get_swept_keys(tmp_path) == ["algorithm.lr", "network"]


def test_a_variants_keys_are_not_swept_and_null_is_a_value(tmp_path, capsys):
    write_runs(tmp_path, ["variant=ablation/dqn"], [1])
    write_runs(tmp_path, ["variant=ablation/dqn_plus_prioritized"], [2])
    write_runs(tmp_path, ["algorithm=ppo", "algorithm.max_grad_norm=7", "metrics_episodes=3"], [3])
    assert get_swept_keys(tmp_path) == []
    print_report(compare(rlexp.load_runs(tmp_path)), None)
    words = set(capsys.readouterr().out.split())
    assert {
        "algorithm.max_grad_norm=null",
        "algorithm.max_grad_norm=7",
        "metrics_episodes=3",
    } <= words


def test_configurations_with_identical_results_are_reported(tmp_path):
    common = ["algorithm=sarsa", "total_steps=200", "eval.period=100", "eval.episodes=1"]
    for settings in (
        ["eval.max_steps=600", "seeds=2"],
        ["eval.max_steps=700"],
        ["algorithm.lr=0.1"],
    ):
        train(tmp_path, *common, *settings)  # CartPole's time limit is 500 steps.
    (panel,) = compare(rlexp.load_runs(tmp_path))
    ((first, second),) = panel.identical
    assert [x.settings["eval.max_steps"] for x in (first, second)] == [600, 700]
    assert describe_comparability(panel) == [
        f"Identical results on every common seed: {first.label}; {second.label}."
    ]
    identical = {row["configuration"]: row["identical to"] for row in tables_of(panel)["scores"]}
    assert (identical[first.label], sum(map(bool, identical.values()))) == (second.label, 2)


def write_variable_runs(directory, overrides, keys, final, is_legacy, **result):
    """As if `keys` came from a variable. Version 0.1.0 stored their resolved values."""
    code = {"rlexp": "0"} if is_legacy else fingerprint(job_of(*overrides).config, [])
    existing = set(directory.glob("*/*/*/config.yaml"))
    concealed = dict.fromkeys(keys, VARIABLE) if is_legacy else {}
    write_runs(directory, overrides, [final], code=code, concealed=concealed, **result)
    (path,) = set(directory.glob("*/*/*/config.yaml")) - existing
    config = yaml.safe_load(path.read_text())
    for key in () if is_legacy else keys:
        *parents, name = key.split(".")
        section = config
        for parent in parents:
            section = section[parent]
        section[name] = VARIABLE
    path.write_text(yaml.safe_dump(config))


def render_text(directory, capsys):
    """All of a report but its figures, whose text is that of the panels."""
    panels = compare(load_studies([directory], redact=True))
    tables = [tables_of(panel) for panel in panels]
    print_report(panels, None)
    page = (
        render_page("", panels, tables, None).partition('id="report"')[2].partition("</script>")[0]
    )
    return panels, f"{capsys.readouterr().out}{tables}{page}"


@pytest.mark.parametrize("is_legacy", [False, True])
def test_any_key_may_come_from_a_variable_and_is_never_shown(tmp_path, capsys, is_legacy):
    secrets = ["report.title=hunter2", "+env.kwargs.token=hunter2", "algorithm.lr=0.7654"]
    secrets += ["report.threshold=7654", "report.offset=7654", "network.hidden=[7654]"]
    config = job_of(*secrets).config
    keys = [key for key in config if not isinstance(config[key], dict)]
    keys += [
        f"{x}.{key}" for x in ("algorithm", "env", "eval", "network", "report") for key in config[x]
    ]
    write_variable_runs(tmp_path, secrets, keys, 30, is_legacy)
    failure = {"status": "failed", "first_seed": 1, "error": "Bad token hunter2"}
    write_variable_runs(tmp_path, secrets, keys, 20, is_legacy, **failure)
    (panel,), text = render_text(tmp_path, capsys)
    assert ("hunter2" in text, "7654" in text, "7,654" in text) == (False, False, False)
    assert (panel.measure.title, panel.budget) == (VARIABLE, "100 steps")
    assert panel.entries[0].scores["final"].tolist() == [30, 10]
    assert "report.offset" in notes([panel])[-1]
    with pytest.raises(UsageError) as error:
        report([tmp_path], tmp_path, Wishes(["report.title=other"]))
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("is_legacy", [False, True])
def test_runs_that_differ_only_in_a_variable_stay_apart(tmp_path, capsys, is_legacy):
    keys = ["env.kwargs.token", "algorithm.lr"]
    for final, (token, algorithm, lr) in enumerate(
        [("a", "dqn", 0.1), ("a", "dqn", 0.2), ("a", "ppo", 0.1), ("b", "dqn", 0.1)]
    ):
        overrides = [f"+env.kwargs.token={token}", f"algorithm={algorithm}", f"algorithm.lr={lr}"]
        write_variable_runs(tmp_path, overrides, keys, final, is_legacy)
    panels, _ = render_text(tmp_path, capsys)
    assert [x.task for x in panels] == [
        f"CartPole-v1 token={VARIABLE} (variant {n})" for n in (1, 2)
    ]
    assert sorted([entry.label for entry in panel.entries] for panel in panels) == [
        ["dqn"],
        [f"dqn lr={VARIABLE}#1", f"dqn lr={VARIABLE}#2", "ppo"],
    ]


def test_unequal_budgets_from_one_variable_show(tmp_path):
    for algorithm, budget in (("dqn", 100), ("ppo", 200)):
        overrides = [f"algorithm={algorithm}", f"total_steps={budget}"]
        write_variable_runs(tmp_path, overrides, ["total_steps"], 1, is_legacy=False)
    (panel,) = compare(rlexp.load_runs(tmp_path))
    assert [entry.label for entry in panel.entries] == [
        f"dqn total_steps={VARIABLE}#1",
        f"ppo total_steps={VARIABLE}#2",
    ]


def test_a_hash_of_the_value_shows_a_difference_between_algorithms(tmp_path):
    for algorithm, value_hash in (("dqn", "a"), ("ppo", "b"), ("reinforce", "a")):
        overrides, keys = [f"algorithm={algorithm}"], ["algorithm.lr"]
        hashes = dict.fromkeys(keys, value_hash)
        write_variable_runs(tmp_path, overrides, keys, 1, False, concealed_hashes=hashes)
    rows = tables_of(*compare(rlexp.load_runs(tmp_path)))["settings"]
    assert [row["algorithm.lr"] for row in rows] == [f"{VARIABLE}#{n}" for n in (1, 2, 1)]


def test_wrappers_of_one_name_from_two_modules_are_two_tasks(tmp_path):
    for module in ("first", "second"):
        write_runs(tmp_path, [], [1])
        (path,) = tmp_path.glob("a/dqn*/*/config.yaml")
        path.write_text(
            path.read_text().replace("wrappers: []", f"wrappers: [_target_: {module}.W]")
        )
        path.parents[1].rename(tmp_path / "a" / f"config-{module}")
    assert rlexp.load_runs(tmp_path)["task"].nunique() == 2
