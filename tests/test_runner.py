import json

import numpy as np
import pytest
import yaml
from helpers import content, job_of, parts_of, probe, table, train

import rlexp
from rlexp.launch.rehearsal import rehearse
from rlexp.runner import episodes, workers
from rlexp.train import BUILDERS

RECORD = ("episodes.csv", "eval.csv", "metrics.csv", "policy.safetensors")
BRIEF = ["total_steps=2500", "eval.period=1000", "eval.episodes=3"]


@pytest.mark.parametrize(
    "setup",
    [
        "dqn",
        "reinforce",
        "genetic",
        "hill_climbing algorithm.stochastic=true",
        "cma_es env=pendulum normalize_observations=true",
        "rainbow",
    ],
)
def test_evaluation_leaves_training_unchanged(tmp_path, setup):
    choices = ["eval.period=70", "eval.period=2395", "eval.episodes=0"]
    runs = [train(tmp_path, *BRIEF, *f"algorithm={setup}".split(), choice)[0] for choice in choices]
    assert len({tuple(content(run, "episodes.csv", "policy.safetensors")) for run in runs}) == 1
    assert runs[0].result()["eval_return"] == runs[1].result()["eval_return"]
    assert runs[2].result()["eval_return"] is None


def test_the_run_folder(tmp_path):
    (run,) = train(tmp_path, *BRIEF, "seed=7", "algorithm.train_period=4")
    result, played, scores = run.result(), table(run, "episodes.csv"), table(run, "eval.csv")
    assert run.path.name == "seed-7"
    assert list(played) == ["step", "episode", "return", "length"]
    assert played["step"].tolist() == played["length"].cumsum().tolist()
    assert played["return"].tolist() == played["length"].tolist()
    assert played["episode"].tolist() == list(range(1, result["episodes"] + 1))
    assert scores["step"].tolist() == [0, 1000, 2000, 2500]
    assert table(run, "metrics.csv")["step"].tolist() == list(range(100, 2501, 100))
    assert set(table(run, "metrics.csv")) == {"step", "loss", "mean_q", "epsilon"}
    expected = {"format": 1, "status": "finished", "seed": 7, "steps": 2500, "updates": 375}
    assert result.items() >= (expected | {"error": None, "compiled_network": True}).items()
    assert result["eval_return"] == pytest.approx(scores["return"].iloc[-1])
    config = yaml.safe_load((run.path / "config.yaml").read_text())
    assert (config["seed"], config["seeds"], config["choices"]["algorithm"]) == (7, 1, "dqn")


def test_more_episodes_than_the_log_holds_are_all_kept(tmp_path):
    count = 3 * episodes.LOG_ROWS
    settings = [f"total_steps={count}", "algorithm.warmup_steps=1e9", "seeds=2", "eval.episodes=0"]
    job = job_of(*probe("Bandit"), *settings)
    tally = episodes.Episodes(np.ones((2, 1), bool), None)
    env, kept = parts_of(*probe("Bandit"), *settings).env, []
    env.reset(np.array(job.seeds, np.uint64))
    for _step in range(1, count + 1):
        if tally.add(env.step(np.ones((2, 1), np.int64))):
            kept += tally.drain()
    kept += tally.drain()
    assert kept == [(m, (step, step, 1.0, 1)) for step in range(1, count + 1) for m in (0, 1)]


def test_total_episodes_stops_each_member_at_its_own_step(tmp_path):
    runs = train(tmp_path, "algorithm=reinforce", "total_episodes=5", "seeds=3")
    for run in runs:
        result, last = run.result(), table(run, "episodes.csv")["step"].iloc[-1]
        assert (result["episodes"], result["updates"], result["steps"]) == (5, 5, last)
        assert table(run, "eval.csv")["step"].tolist() == [0, last]
    assert len({run.result()["steps"] for run in runs}) > 1


def test_short_episodes_are_not_favoured(tmp_path):
    (run,) = train(tmp_path, *probe("ShortOrLong"), "total_steps=1", "eval.episodes=1010")
    assert run.result()["eval_return"] == pytest.approx(50.5, abs=5)
    assert run.result()["eval_return"] * 1010 % 99 == pytest.approx(1010 % 99)


def test_an_endless_episode_stops_at_a_cap_that_is_reported(cli):
    code, output = cli(
        "env=gym",
        "env.id=CliffWalking-v1",
        "total_steps=5",
        "eval.period=5",
        "eval.episodes=2",
        "logger=none",
        "name=a",
    )
    assert code == 0
    assert "2 final evaluation episodes were capped at eval.max_steps" in output

    assert rlexp.load_curves("outputs/a", "eval/length")["value"].tolist() == [5000, 5000]


@pytest.mark.parametrize("algorithm", ["per_dqn", "reinforce", "actor_critic"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("'nan'", "The reward was nan at step 50"),
        ("'-inf'", "The reward was -inf at step 50"),
        ("raise", "The environment raised at step 50: RuntimeError: the wheel came off"),
    ],
)
def test_a_fault_fails_its_run_alone(tmp_path, algorithm, fault, message):
    setup = [*probe("Faulty"), f"algorithm={algorithm}", "total_steps=200", "eval.period=200"]
    setup += ["algorithm.warmup_steps=0"] * (algorithm == "per_dqn") + [
        f"+env.kwargs.fault={fault}"
    ]
    runs = train(tmp_path, *setup, "+env.kwargs.share=0.5", "seeds=6")
    controls = train(tmp_path, *setup, "+env.kwargs.share=0", "seeds=6")
    assert {run.result()["status"] for run in runs} == {"finished", "failed"}
    for run, control in zip(runs, controls, strict=True):
        if run.result()["status"] == "finished":
            assert content(run, *RECORD) == content(control, *RECORD)
        else:
            assert (run.result()["error"], run.result()["eval_return"]) == (message, None)
            assert table(run, "episodes.csv")["step"].tolist()[:4] == [10, 20, 30, 40]
            assert not (run.path / "policy.safetensors").exists()


def test_a_fault_in_evaluation_fails_the_run(tmp_path):
    (run,) = train(tmp_path, *probe("Faulty"), "total_steps=40", "eval.episodes=4")
    assert run.result()["status"] == "finished"
    (run,) = train(tmp_path, *probe("Faulty"), "total_steps=40", "eval.episodes=5")
    assert run.result()["error"] == "The evaluation return was nan by step 0"


@pytest.mark.parametrize("algorithm", ["dqn", "per_dqn", "reinforce"])
def test_divergence_is_a_failure_and_the_worst_score(tmp_path, algorithm):
    unstable = ["algorithm.optimizer=sgd", "algorithm.lr=1e30", "algorithm.max_grad_norm=null"]
    job = job_of(f"algorithm={algorithm}", *unstable, *BRIEF, f"output_dir={tmp_path}")
    workers.train_jobs([job], BUILDERS, 1)
    assert job.run_folder(0).result()["status"] == "failed"
    assert "was nan by step" in job.run_folder(0).result()["error"]
    assert job.score() == -np.inf


def test_a_jobs_score_is_the_mean_over_its_seeds(tmp_path):
    job = job_of(*BRIEF, "seeds=3", f"output_dir={tmp_path}")
    workers.train_jobs([job], BUILDERS, 1)
    results = [json.loads(path.read_text()) for path in tmp_path.glob("*/*/*/result.json")]
    assert job.score() == pytest.approx(np.mean([result["eval_return"] for result in results]))


def test_populations_shrink_to_fit_in_memory(tmp_path, monkeypatch):
    size = sum(array.nbytes for array in parts_of(*BRIEF).agent.state().values())
    monkeypatch.setattr(workers, "total_memory", lambda: 5 * size)
    runs = train(tmp_path, *BRIEF, "seeds=5", "workers=1")
    assert sorted(run.result()["population"] for run in runs) == [1, 2, 2, 2, 2]


def test_processes_are_fewer_where_memory_is_short(tmp_path, monkeypatch):
    size, asked = sum(array.nbytes for array in parts_of(*BRIEF).agent.state().values()), []
    monkeypatch.setattr(workers, "total_memory", lambda: 4 * size)
    monkeypatch.setattr(workers.Scheduler, "run_in_workers", lambda _, count: asked.append(count))
    job = rehearse(job_of(*BRIEF, "seeds=8", f"output_dir={tmp_path}"), BUILDERS)
    workers.train_jobs([job], BUILDERS, 8)
    assert asked == [3]


@pytest.mark.parametrize("mode", ["--run", "--multirun"])
def test_parts_are_built_once_to_rehearse_and_once_to_train(cli, monkeypatch, mode):
    builds = []
    monkeypatch.setattr("rlexp.train.fingerprint", lambda *_: builds.append(1) or {})
    assert cli(mode, "total_steps=5", "logger=none", "workers=1")[0] == 0
    assert len(builds) == 2


def test_a_broken_logger_costs_no_run(tmp_path, capsys):
    (run,) = train(tmp_path, *BRIEF, "logger._target_=probes.BrokenLogger")
    assert run.result()["status"] == "finished"
    assert capsys.readouterr().err.count("The logger failed") == 1


@pytest.mark.parametrize(
    ("settings", "populations"),
    [
        ("network.hidden=[128,128]", [4] * 4),
        ("network.hidden=[256,256]", [2] * 4),
        ("network.hidden=[512,512]", [1] * 4),
        ("network=tiles network.tiles=12", [4] * 4),
    ],
)
def test_large_modules_train_a_few_at_a_time(tmp_path, settings, populations):
    runs = train(tmp_path, *settings.split(), "seeds=4", "total_steps=10", "device=cpu")
    assert [run.result()["population"] for run in runs] == populations
