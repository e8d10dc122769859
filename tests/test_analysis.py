import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import table, train
from studies import write_runs

import rlexp
from rlexp.analysis import export
from rlexp.analysis.across import across
from rlexp.analysis.compare import compare
from rlexp.analysis.load import load_studies
from rlexp.analysis.report import Wishes, report
from rlexp.analysis.selection import select
from rlexp.analysis.sensitivity import sensitivities
from rlexp.analysis.statistics import Estimate
from rlexp.analysis.tables import aggregates, tables_of
from rlexp.core import UsageError


def by_task(directory):
    return {panel.task: panel.entries for panel in compare(rlexp.load_runs(directory))}


def test_a_failure_is_the_worst_score_and_an_unfinished_run_is_only_counted(tmp_path):
    write_runs(tmp_path, [], [100, 100])
    write_runs(tmp_path, [], [500], "failed", first_seed=2)
    write_runs(tmp_path, [], [900], "interrupted", first_seed=3)
    write_runs(tmp_path, ["algorithm=reinforce"], [4])
    dqn, _ = by_task(tmp_path)["CartPole-v1"]
    assert (dqn.seeds, dqn.failed, dqn.unfinished) == (3, 1, 1)
    assert dqn.scores["final"].tolist() == [100, 100, 4]
    assert dqn.scores["area"].tolist() == [55, 55, 4]


def test_different_settings_are_never_pooled_and_a_seed_counts_once(tmp_path):
    write_runs(tmp_path, ["algorithm.lr=0.1"], [1, 2])
    write_runs(tmp_path, ["algorithm.lr=0.2"], [3])
    write_runs(tmp_path, ["+env.kwargs.max_episode_steps=9"], [4])
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    tasks = by_task(tmp_path)
    assert {task: [(e.label, e.seeds) for e in entries] for task, entries in tasks.items()} == {
        "CartPole-v1": [("dqn lr=0.1", 2), ("dqn lr=0.2", 1)],
        "CartPole-v1 max_episode_steps=9": [("dqn", 1)],
    }


def test_unequal_budgets_and_null_keywords_show(tmp_path):
    write_runs(tmp_path, ["total_steps=200"], [1])
    write_runs(tmp_path, ["algorithm=reinforce"], [1])
    write_runs(tmp_path, ["+env.kwargs.map_name=null"], [1])
    tasks = by_task(tmp_path)
    assert {task: [entry.label for entry in entries] for task, entries in tasks.items()} == {
        "CartPole-v1": ["dqn total_steps=200", "reinforce total_steps=100"],
        "CartPole-v1 map_name=null": ["dqn"],
    }


def test_the_table_shows_ties_and_markup_stays_text(tmp_path, capsys):
    task = "+env.kwargs.note='[bold]$^^$:smile:'"
    write_runs(tmp_path, [task, "algorithm=reinforce"], [500] * 6)
    write_runs(tmp_path, [task, "algorithm=per_dqn"], [500] * 5)
    write_runs(tmp_path, [task], [90] * 6)
    write_runs(tmp_path, [task, "algorithm=double_dqn"], [70], "running")
    report([tmp_path], tmp_path)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[1] == "CartPole-v1 note=[bold]$^^$:smile:"
    assert lines[4:9] == [
        "1= per_dqn 5 500.0 [500.0, 500.0]* 255.0 [255.0, 255.0]*",
        "1= reinforce 6 500.0 [500.0, 500.0]* 255.0 [255.0, 255.0]*",
        "3 dqn 6 90.0 [90.0, 90.0]* 50.0 [50.0, 50.0]*",
        "double_dqn 0 (+1 unfinished) none none",
        "In final score, per_dqn and reinforce beat dqn; these seeds cannot tell any other pair "
        "apart.",
    ]
    assert any(line.startswith("* No width") for line in lines)


def test_without_evaluation_the_report_uses_training_returns(tmp_path):
    (run,) = train(tmp_path, "total_steps=2000", "eval.episodes=0")
    (entry,) = by_task(tmp_path)["CartPole-v1"]
    played = table(run, "episodes.csv")
    last = played[(played["step"] - 1) // 100 == (played["step"].max() - 1) // 100]
    assert entry.scores["final"][0] == pytest.approx(last["return"].mean())


def test_the_tables_hold_the_files_but_not_a_half_written_row(tmp_path):
    runs = train(tmp_path, "total_steps=1300", "seeds=2", "network.hidden=[3]")
    played = table(runs[1], "episodes.csv")
    with (runs[1].path / "episodes.csv").open("a") as file:
        file.write("1400,77,1")
    runs[1].write_result(runs[1].result() | {"status": "running"})
    frame, curves = rlexp.load_runs(tmp_path), rlexp.load_curves(runs[1].path)
    columns = ["study", "algorithm", "seed", "network.hidden", "status", "env.id"]
    assert frame.loc[1, columns].tolist() == ["study", "dqn", 1, (3,), "running", "CartPole-v1"]
    returns = curves.loc[curves["metric"] == "train/return", ["step", "value"]]
    assert returns.to_numpy().tolist() == played[["step", "return"]].to_numpy().tolist()
    assert curves.loc[curves["metric"] == "train/loss", "step"].tolist() == [1100, 1200, 1300]
    (entry,) = by_task(tmp_path)["CartPole-v1"]
    assert entry.traces[1].places["episodes"][-1] == len(played)
    assert entry.traces[1].places["seconds"][-1] == runs[1].result()["own_seconds"] > 0
    assert set(rlexp.load_curves(tmp_path, "eval/return")["metric"]) == {"eval/return"}
    with pytest.raises(UsageError, match=r"Choose from: .*eval/return"):
        rlexp.load_curves(tmp_path, "eval/retrun")


def test_what_cannot_be_read_is_named(tmp_path):
    with pytest.raises(UsageError, match="holds no runs"):
        rlexp.load_runs(tmp_path / "nowhere")
    write_runs(tmp_path, [], [1])
    (folder,) = tmp_path.glob("a/*/seed-0")
    (folder / "result.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UsageError, match="has format 99"):
        rlexp.load_runs(tmp_path)
    (folder / "result.json").write_text(json.dumps({"format": 1}))
    (folder / "config.yaml").write_text(yaml.dump(object()))
    with pytest.raises(UsageError, match="damaged"):
        rlexp.load_runs(tmp_path)


def test_reporting_imports_neither_torch_nor_numba(tmp_path):
    write_runs(tmp_path, [], [1])
    script = (
        "import sys; from rlexp.analysis.report import main; main();"
        "assert not {'torch', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a"], check=True, capture_output=True)
    assert (tmp_path / "a/curves.png").exists()


def test_a_closed_pipe_costs_no_file(tmp_path):
    write_runs(tmp_path, [], [1])
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", "from rlexp.analysis.report import main; main()", tmp_path]
    with os.fdopen(writer) as closed:
        done = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr, (tmp_path / "report.html").exists()) == (0, "", True)


def test_the_files_are_written_before_anything_is_printed(tmp_path, monkeypatch):
    write_runs(tmp_path, [], [1])
    monkeypatch.setattr("rlexp.analysis.report.print_report", lambda *_: sys.exit(141))
    with pytest.raises(SystemExit):
        report([tmp_path], tmp_path)
    assert (tmp_path / "report.html").exists()


def test_other_code_or_a_search_keeps_two_studies_apart(tmp_path):
    write_runs(tmp_path, [], [1, 2], code={"mine": "1"})
    write_runs(tmp_path, ["name=same"], [3], first_seed=2, code={"mine": "1"})
    write_runs(tmp_path, ["name=edited"], [4], code={"mine": "2"})
    write_runs(tmp_path, ["name=tuning"], [5], first_seed=9, code={"mine": "1"})
    (tmp_path / "tuning/search.db").touch()
    assert {x.label: x.scores["final"].tolist() for x in by_task(tmp_path)["CartPole-v1"]} == {
        "dqn study=a": [1, 2, 3],
        "dqn study=edited": [4],
        "dqn study=tuning": [5],
    }


def test_thresholds_count_the_runs_that_never_get_there(tmp_path):
    write_runs(tmp_path, [], [[480, 100], [20, 475], [20, 30]])
    write_runs(tmp_path, ["algorithm=reinforce"], [[500, 500], [474, 474]])
    write_runs(tmp_path, ["algorithm=reinforce"], [[500, 500]], "failed", first_seed=2)
    tables = tables_of(*compare(rlexp.load_runs(tmp_path)))
    assert {row["configuration"]: list(row.values())[1:] for row in tables["threshold"]} == {
        "dqn": [475, 2, 1, 100, 10, 2],
        "reinforce": [475, 1, 2, np.inf, np.inf, np.inf],
    }
    dqn = next(row for row in tables["variability"] if row["configuration"] == "dqn")
    assert list(dqn.values())[1:] == [222.5, 222.5, 0]


def test_areas_share_the_smallest_budget_and_lower_can_be_better(tmp_path):
    write_runs(tmp_path, ["report.metric=eval/length"], [30] * 5)
    write_runs(tmp_path, ["report.metric=eval/length", "total_steps=200"], [90] * 5)
    (panel,) = compare(rlexp.load_runs(tmp_path))
    assert [entry.scores["area"][0] for entry in panel.entries] == [20, 30]
    assert panel.verdicts.outcomes("final") == [("dqn total_steps=100", "dqn total_steps=200")]


def test_tasks_are_scaled_and_a_method_that_lacks_one_is_named(tmp_path):
    for env, finals in (("cartpole", (110, 60)), ("acrobot", (20, 15))):
        for algorithm, final in zip(("dqn", "reinforce"), finals, strict=True):
            write_runs(tmp_path, [f"env={env}", f"algorithm={algorithm}"], [final] * 5)
    write_runs(tmp_path, ["algorithm=ppo"], [50])
    panels = compare(rlexp.load_runs(tmp_path))
    overall = across(panels, {})
    assert [(x["method"], x["final iqm"].middle) for x in aggregates(overall)] == [
        ("dqn", 1),
        ("reinforce", 0.5),
    ]
    assert overall.verdicts.outcomes("final") == [("dqn", "reinforce")]
    assert "Acrobot-v1 10 and 20; CartPole-v1 10 and 110" in overall.notes[0]
    assert overall.notes[1] == "Left out, as they lack a task: ppo."
    given = aggregates(across(panels, {"CartPole-v1": (0, 220)}))
    assert given[0]["final mean"].middle == 0.75


def test_sensitivity_joins_only_what_differs_in_one_key(tmp_path):
    for lr, buffer, final in [(1e-4, "uniform", 1), (1e-2, "uniform", 2), (1e-2, "rank", 3)]:
        write_runs(tmp_path, [f"algorithm.lr={lr}", f"buffer={buffer}"], [final])
    write_runs(tmp_path, ["algorithm=reinforce"], [4])
    rate, buffer = sensitivities(*compare(rlexp.load_runs(tmp_path)))
    assert (rate.key, rate.scale, buffer.key) == ("algorithm.lr", "log", "buffer")
    assert [(x, y.middle) for x, y in rate.lines["dqn buffer=uniform"]] == [(1e-4, 1), (1e-2, 2)]
    assert [(x, y.middle) for x, y in rate.loose] == [(1e-2, 3)]


def test_filters_take_values_as_they_are_typed(tmp_path):
    write_runs(tmp_path, ["algorithm.lr=0.001", "network.hidden=[8,8]"], [1])
    write_runs(tmp_path, ["algorithm=double_dqn"], [1])
    write_runs(tmp_path, ["algorithm=reinforce"], [1])
    runs = rlexp.load_runs(tmp_path)
    for conditions, kept in {
        ("algorithm.lr=1e-3",): ["dqn"],
        ("network.hidden=[8, 8]",): ["dqn"],
        ("algorithm.double=True",): ["double_dqn"],
        ("buffer=null",): ["reinforce"],
        ("algorithm=dqn,reinforce", "algorithm!=dqn"): ["reinforce"],
    }.items():
        assert select(runs, conditions)["algorithm"].tolist() == kept
    for condition, said in {
        "algorithm.gama=1": "Did you mean algorithm.gamma",
        "algorithm!=reinfroce": "Did you mean reinforce",
        "dqn": "Write key=value",
    }.items():
        with pytest.raises(UsageError, match=said):
            select(runs, [condition])
    with pytest.raises(UsageError, match="Choose from: eval/discounted_return"):
        report([tmp_path], tmp_path, Wishes(measure={"metric": "eval/retrun"}))


def test_markup_stays_text_in_each_table():
    rows = [{"name": "=A1_b|<i>$&%#{\\x}\n*c* _d", "score": Estimate(-1.0, -2.0, 0.5)}]
    assert list(csv.reader(export.as_csv(rows).splitlines(True))) == [
        ["name", "score", "score low", "score high"],
        ["'" + rows[0]["name"], "-1.0", "-2.0", "0.5"],
    ]
    assert export.as_markdown(rows).splitlines()[2] == (
        r"| =A1_b\|\<i\>\$\&%#{\\x} \*c\* \_d | -1 [-2, 0.5] |"
    )
    assert (
        r"=A1\_b|\ensuremath{<}i\ensuremath{>}\$\&\%\#\{\textbackslash{}x\} *c* \_d & -1 [-2, 0.5]"
        in export.as_latex(rows)
    )


def test_a_report_holds_no_secret_and_a_repeat_gives_the_same_run(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("A_SECRET", "hunter2")
    secret = [
        "env.id=probes:Faulty-v0",
        "env.kwargs.fault=${oc.env:A_SECRET}",
        "env.kwargs.share=0",
    ]
    assert cli(*secret, "total_steps=1200", "seed=3", "name=a", "logger=none")[0] == 0
    study = tmp_path / "outputs/a"
    for path in [study / "report.html", *study.glob("report/*.[cmt]*")]:
        assert "hunter2" not in path.read_text()
    with (study / "report/runs.csv").open() as file:
        (row,) = csv.DictReader(file)
    code, output = cli(*row["command"].split()[1:])
    assert code == 0, output
    first, again = rlexp.load_runs(tmp_path).to_dict("records")
    assert (first["study"] != again["study"], first["config"]) == (True, again["config"])
    assert first["concealed.env.kwargs.fault"] == again["concealed.env.kwargs.fault"]
    files = [Path(run["path"], "policy.safetensors").read_bytes() for run in (first, again)]
    assert files[0] == files[1]
    monkeypatch.setenv("A_SECRET", "other")
    assert "is not what it was" in cli(*row["command"].split()[1:])[1]


def test_a_run_that_did_not_finish_changes_nothing_for_the_others(tmp_path):
    for env in ("cartpole", "acrobot"):
        write_runs(tmp_path, [f"env={env}", "algorithm.lr=0.5", "report.axis=episodes"], [30])
    write_runs(tmp_path, ["algorithm.lr=0.1", "report.floor=1"], [1], "failed", episodes=0)
    write_runs(tmp_path, ["algorithm=ppo", "report.axis=episodes"], [1], "running", started="2021")
    panels = compare(rlexp.load_runs(tmp_path))
    assert [(panel.budget, len(panel.entries)) for panel in panels] == [
        ("10 episodes", n) for n in (1, 3)
    ]
    assert list(across(panels, {}).methods) == ["dqn lr=0.5"]
    alone = report([tmp_path], tmp_path, Wishes(["status=failed"]))
    assert alone.panels[0].best == []


def test_the_final_score_is_the_same_on_any_axis(tmp_path):
    train(tmp_path, "algorithm=sarsa", "total_steps=1200", "eval.period=20", "eval.episodes=2")
    runs = rlexp.load_runs(tmp_path)
    for metric in ("eval/return", "train/return"):
        looks = [{"report.metric": metric, "report.axis": axis} for axis in ("steps", "episodes")]
        finals = [compare(runs.assign(**x))[0].entries[0].scores["final"][0] for x in looks]
        assert finals[0] == finals[1]


def test_neither_a_variants_name_nor_concealment_hides_a_difference(tmp_path):
    write_runs(tmp_path, ["variant=ablation/dqn", "total_steps=200"], [1])
    write_runs(tmp_path, ["variant=ablation/rainbow"], [1])
    for key in "ab":
        concealed = {f"env.kwargs.{key}": "${oc.env:X}", "total_steps": "${oc.env:Y}"}
        write_runs(tmp_path, [f"+env.kwargs.{key}=1"], [1], concealed=concealed)
    panels = compare(load_studies([tmp_path], redact=True))
    assert {panel.task: [x.label for x in panel.entries] for panel in panels} == {
        "CartPole-v1": ["dqn total_steps=200", "rainbow total_steps=100"],
        "CartPole-v1 a=${oc.env:X}": ["dqn"],
        "CartPole-v1 b=${oc.env:X}": ["dqn"],
    }
