"""What rlexp-train makes of its arguments, good and bad."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import job_of
from offline_wandb import read_runs

import rlexp

QUICK = ["total_steps=20", "eval.period=20", "logger=none", "workers=1"]

PARTS = "secret_parts"

REFUSALS = [
    ("algorithm=dqm", "algorithm=dqm", "Did you mean dqn?", "reinforce"),
    ("env=pong", "env=pong", "acrobot", "cartpole"),
    ("buffer=priority", "buffer=priority", "prioritized"),
    ("experiment=nothing", "experiment=nothing", "demo"),
    ("total_step=5", "total_step", "Did you mean total_steps?"),
    ("+total_step=5", "total_step", "Did you mean total_steps?"),
    ("algoritm=dqn", "algoritm", "Did you mean algorithm?"),
    ("algorithm.learning_rate=1", "algorithm.learning_rate", "lr, lr_decay"),
    ("+algorithm.learning_rate=1", "algorithm.learning_rate", "lr, lr_decay"),
    ("eval.episode=1", "eval.episode", "period, episodes"),
    ("buffer.size=1", "buffer.size", "capacity"),
    ("network=linear network.hidden=[3]", "network.hidden"),
    ("total_steps=1.5", "total_steps=1.5", "integer"),
    ("total_steps=0", "total_steps=0", "greater than or equal to 1"),
    ("total_steps=true", "total_steps=true", "number"),
    ("total_steps=many", "total_steps=many", "integer"),
    ("algorithm=sarsa network=table", "network=table", "tiles"),
    ("algorithm=sarsa network=mlp algorithm.trace_decay=0.5", "linear", "trace_decay=0"),
    ("algorithm=sarsa network=rbf algorithm.trace_decay=0.5 algorithm.traces=replacing", "0 or 1"),
    ("algorithm=sarsa network=kernel", "kernel methods"),
    ("algorithm=sarsa network=fourier network.order=999", "order"),
    ("algorithm=sarsa network.low=[0]", "network.low", "4"),
    ("algorithm=sarsa network=linear network.initial=[1,2]", "network.initial", "5"),
    ("algorithm=q_learning +algorithm.trace_decay=0.5", "trace_decay is for sarsa"),
    ("algorithm=lspi network=mlp", "linear in features"),
    ("algorithm=lspi network=tiles", "6,000"),
    ("algorithm=lspi algorithm.epsilon_end=2", "algorithm.epsilon_end=2"),
    ("algorithm=kbrl network=kernel", "network=smoother"),
    ("algorithm=gptd network=rbf", "network=kernel"),
    ("algorithm=lstd algorithm.policy=env", "no policy of its own"),
    ("algorithm=lstd algorithm.policy=nowhere", "algorithm.policy=nowhere", "uniform"),
    ("algorithm=lstd env=baird algorithm.gamma=1", "gamma below 1"),
    ("env=random_walk env.kwargs.states=1e6", "states", "2000"),
    ("env=chain_walk env.kwargs.states=3", "env.kwargs", "states"),
    ("report.axis=time", "report.axis=time", "episodes"),
    ("logger=null", "logger=null", "none, wandb"),
    ("-m seed=0,1 --cfg job", "Drop -m"),
    ("lr=0.1", "Did you mean algorithm.lr?"),
    ("network._target_=probes.regularized", "network.hidden", "network=custom"),
    ("seed=-1", "seed=-1"),
    ("seeds=1e9", "seeds=", "100000"),
    ("workers=0", "workers=0"),
    ("device=tpu", "device=tpu", "'auto', 'cpu' or 'cuda'"),
    ("algorithm.lr=nan", "algorithm.lr", "finite"),
    ("algorithm.gamma=1.1", "algorithm.gamma=1.1", "less than or equal to 1"),
    ("algorithm.loss=mse", "algorithm.loss=mse", "'huber' or 'squared'"),
    ("algorithm.batch_size=1e12", "algorithm.batch_size", "GB"),
    ("~algorithm.lr", "lr"),
    ("network.hidden=64", "network.hidden=64", "list"),
    ("network.hidden=[1000000,1000000]", "network.hidden", "GB"),
    ("network=custom", "network._target_ needs a value"),
    ("network=custom network._target_=nowhere.Net", "network._target_=nowhere.Net", "imported"),
    ("total_steps=1e12 buffer.capacity=1e12", "buffer.capacity", "GB"),
    ("+buffer.gamma=0.5", "gamma", "Remove"),
    ("logger=wandb logger.mode=cloud", "logger.mode=cloud", "'online'"),
    ("algorithm=reinforce buffer=prioritized", "buffer does not apply", "DQN"),
    ("algorithm=reinforce +buffer=prioritized", "buffer does not apply", "DQN"),
    ("algorithm=reinforce buffer.capacity=5", "buffer.capacity does not apply", "DQN"),
    ("algorithm=reinforce algorithm.batch_size=5", "algorithm.batch_size", "baseline"),
    ("env=gym", "env.id needs a value"),
    ("env.id=CartPol-v1", "env.id=CartPol-v1", "CartPole"),
    ("env.id=nowhere:Maze-v0", "env.id=nowhere:Maze-v0"),
    ("env.id=Pendulum-v1", "continuous actions", "Use "),
    ("env=atari total_steps=1e9 buffer.capacity=1e9", "needs 7,096.0 GB", "Lower buffer.capacity"),
    ("env=minatar network=nature_cnn", "10 × 10 are too small", "minatar_cnn"),
    ("search=dqn algorithm=reinforce", "algorithm.n_step is not a key"),
    ("search=dqn seed=1,2", "cannot choose seed"),
    ("search=dqn hydra.sweeper.n_trials=0", "n_trials"),
    ("network=nature_cnn", "needs an image", "network=mlp"),
    ("algorithm=rainbow network=tiles", "needs dense layers"),
    ("algorithm=rainbow algorithm.value_max=-100", "above algorithm.value_min"),
    ("algorithm=sarsa normalize_observations=true", "is for modules"),
    ("env=gym env.factory=nowhere.make", "cannot be imported", "module.function"),
    ("env=gym env.factory=builtins.dict", "must make a gymnasium.Env"),
    ("env.factory=probes.Probe", "both set", "env=gym"),
    ("env.wrappers=[TimeLimit]", "has no _target_"),
    ("env.wrappers=[{_target_:gymnasium.wrappers.Nothing}]", "cannot be imported"),
    ("env.wrappers=[{_target_:gymnasium.wrappers.TimeLimit}]", "env.wrappers.0 does not suit"),
    ("env.life_ends_episode=true", "lives", "Drop"),
    ("algorithm=lspi env=puck_world", "continuous actions", "Use "),
    ("objective=average_reward", "episodes that end", "start_value"),
    ("env=puck_world_discrete env.kwargs.max_episode_steps=5", "no time limit", "Drop"),
    ("algorithm=cma_es env=puck_world objective=average_value", "algorithm.gamma below 1"),
    ("algorithm=cma_es network=mlp", "4,610", "algorithm.diagonal=true"),
    ("algorithm=genetic algorithm.elites=16", "below algorithm.population"),
    ("algorithm=genetic algorithm.population=0", "algorithm.population=0 is not valid"),
    ("algorithm=genetic algorithm.population=1e9", "cannot fit in total_steps"),
    ("algorithm=genetic +algorithm.lr=1", "algorithm.lr is not a key"),
    ("algorithm=ppo algorithm.initial_probabilities=[1]", "Give 2 numbers"),
    ("algorithm=ppo algorithm.rollout=1e12", "GB", "algorithm.rollout"),
    ("env.kwargs.gravity=3", "env.kwargs", "gravity"),
    ("env.kwargs.max_episode_steps=0", "env.kwargs.max_episode_steps=0"),
    ("name=../up", "name=../up", "output_dir"),
    ("output_dir=/dev/null/a", "output_dir"),
    ("seed=0,1", "seed=0,1", "--multirun"),
    ("seed=[1", "seed=[1"),
    ("seed=${nothing}", "seed", "nothing"),
    ("-m algorithm=dqn,dqm", "algorithm=dqm", "reinforce"),
    ("-m algorithm.lr=0.1,-1", "algorithm.lr=-1"),
    ("-m env.id=CartPole-v1,Pendulum-v1", "continuous actions"),
    ("-m algorithm=dqn,reinforce algorithm.lrr=1", "algorithm.lrr", "Did you mean lr?"),
    ("-m algorithm=reinforce buffer=uniform,rank", "buffer does not apply"),
    ("-m algorithm=reinforce buffer=rank seed=0,1", "buffer does not apply"),
    ("-m seed=range(1000000000)", "10,000 points"),
    ("-m algorithm.lr=interval(0,1)", "algorithm.lr", "sweeper"),
    ("-m experiment=demo,demo", "experiment=demo", "own"),
    ("+experiment=demo", "Write experiment=demo without a +"),
    ("+algorithm=ppo", "Write algorithm=ppo without a +"),
    ("+network=linear", "Write network=linear without a +"),
    ("eval={episodes:0,period:5}", "eval.period has no effect", "from the value of eval"),
    ("+lr=0.1", "Did you mean algorithm.lr?"),
    ("+optimiser=sgd", "Did you mean algorithm.optimizer?"),
    ("+learning_rate=0.1", "no interpolation reads it", "${learning_rate}"),
    ("+status=good", "load_runs", "Rename"),
    ("notes=hi", "write +notes"),
    ("-m +notes=a,b", "notes is an annotation"),
    ("-m hydra.sweep.subdir=a", "hydra.sweep.subdir has no effect"),
    ("report.title=None", "report.title=null"),
    (f"network=custom network._target_={PARTS}.build_network +network.bias=no", "true or false"),
    (f"algorithm._target_={PARTS}.Subclass algorithm.double=off", "double=off", "true or false"),
    (f"buffer._target_={PARTS}.Buffer +buffer.pin=no", "buffer.pin=no", "true or false"),
    (f"logger=none logger._target_={PARTS}.Logger +logger.path=None", "logger.path=null"),
]


@pytest.mark.parametrize("case", REFUSALS, ids=lambda case: case[0])
def test_bad_input_gets_one_line_and_leaves_nothing(cli, case):
    arguments, *phrases = case
    code, output = cli(*arguments.split())
    assert (code, output.count("\n")) == (2, 1), output
    assert [phrase for phrase in phrases if phrase not in output] == [], output
    assert list(Path().iterdir()) == []


def test_an_unknown_parameter_gets_its_cause_and_no_unrelated_suggestion(cli):
    code, output = cli("+algorithm.weight_decay=0.01")
    assert (code, "Did you mean" in output) == (2, False)
    assert "has no parameter weight_decay" in output
    assert "algorithm._target_" in output


@pytest.mark.parametrize(
    "arguments",
    [
        ["hydra.run.dir=results/x"],
        ["-m", "hydra.sweep.dir=results/x"],
        ["name=x", "hydra.run.dir=results/${name}", "-m"],
    ],
)
def test_hydras_directory_is_the_study_directory(cli, arguments):
    code, output = cli(*QUICK, *arguments)
    assert code == 0, output
    assert [path.name for path in Path().iterdir()] == ["results"]
    assert rlexp.load_runs("results/x")[["study", "name"]].to_numpy().tolist() == [["x", "x"]]
    assert Path("results/x/report.html").exists()


def test_a_name_that_hydras_directory_would_replace_is_rejected(cli):
    code, output = cli("hydra.run.dir=x", "name=y")
    assert (code, "name has no effect with hydra.run.dir" in output) == (2, True), output


def test_options_between_overrides_custom_keys_and_nan(cli):
    env = ["env=gym", f"env.factory={PARTS}.AnyToken", "env.kwargs.token=nan"]
    custom = ["+notes=hi", "+base_lr=0.5", "algorithm.lr=${base_lr}"]
    code, output = cli(*QUICK, *env, "-m", "seed=0,1", *custom)
    assert code == 0, output
    runs = rlexp.load_runs("outputs")
    assert runs[["notes", "algorithm.lr"]].to_numpy().tolist() == [["hi", 0.5]] * 2
    assert runs["env.kwargs.token"].isna().all()
    plain = job_of(*QUICK, *env[:2], "+env.kwargs.token=nan", "algorithm.lr=0.5")
    assert set(runs["config"]) == {plain.folder.name}


def test_reinforce_fails_if_no_episode_ends(cli):
    code, output = cli(
        *QUICK,
        "algorithm=reinforce",
        "env=mountain_car",
        "env.kwargs.max_episode_steps=-1",
        "eval.max_steps=5",
    )
    assert (code, "REINFORCE made no update" in output) == (1, True), output


def test_the_hash_covers_what_changes_the_result_and_nothing_else():
    def digest(*overrides):
        return job_of(*overrides).folder.name.rpartition("-")[2]

    same = ["total_steps=1e5", "total_steps=100_000", "seed=3", "seeds=2", "workers=1", "name=b"]
    same += ["logger=wandb", "device=cpu", "output_dir=c", "eval.period=5e3"]
    assert {digest(override) for override in same} == {digest("total_steps=100000")}
    assert digest("algorithm.gamma=1") == digest("algorithm.gamma=1.0")
    assert digest("algorithm=per_dqn") == digest("buffer=prioritized")
    different = ["total_steps=7", "algorithm.lr=0.123", "network.hidden=[3]", "eval.episodes=1"]
    different += ["+env.kwargs.a=1", "+env.kwargs.a=true", "+env.kwargs.a='1'", "seed=0"]
    assert len({digest(override) for override in different}) == len(different)


def test_long_overrides_give_one_short_folder():
    job = job_of("env=gym", "env.id=ALE/Pong-v5", f"+env.kwargs.note={'x' * 400}", "name=a")
    assert job.folder.parent == Path("outputs/a").absolute()
    assert job.folder.name.startswith("dqn-ALE_Pong-v5-")
    assert len(job.folder.name) < 50


def test_commands_of_one_second_get_their_own_studies():
    assert len({job_of().study for _ in range(4)}) == 4


@pytest.mark.parametrize("name", ["2027_01", "1e3", "true", "zoë's [b]run *", "$x$ (2)"])
@pytest.mark.parametrize("mode", ["--run", "--multirun"])
def test_a_name_is_text(cli, name, mode):
    code, output = cli(mode, *QUICK, f"name={name}", f"output_dir=to {name}")
    assert code == 0, output
    assert [path.name for path in Path().iterdir()] == [f"to {name}"]
    assert rlexp.load_runs(Path(f"to {name}") / name)["name"].tolist() == [name]


def test_kwargs_need_no_plus(cli):
    assert cli(*QUICK, "env=gym", "env.id=FrozenLake-v1", "env.kwargs.map_name=8x8")[0] == 0
    assert cli(*QUICK, "env.id=FrozenLake-v1", "env.kwargs={map_name:8x8}")[0] == 0
    assert rlexp.load_runs("outputs")["env.kwargs.map_name"].tolist() == ["8x8"] * 2


def test_a_sweep_in_an_experiment_takes_kwargs_and_keeps_secrets(cli, monkeypatch):
    monkeypatch.setenv("A_SECRET", "hunter2")
    params = "{env.kwargs.share: '0,1e-9', env.kwargs.fault: '${oc.env:A_SECRET}'}"
    text = f"# @package _global_\nhydra:\n  mode: MULTIRUN\n  sweeper:\n    params: {params}"
    write_experiment("own", text.encode())
    choices = ["--config-dir", "mine", "experiment=own", "env.id=probes:Faulty-v0"]
    code, output = cli(*choices, *QUICK, "logger=wandb")
    assert code == 0, output
    assert rlexp.load_runs("outputs")["env.kwargs.fault"].tolist() == ["${oc.env:A_SECRET}"] * 2
    assert ["hunter2" in run.text for run in read_runs(Path())] == [False] * 2


def write_experiment(name, content):
    path = Path("mine/experiment") / f"{name}.yaml"
    path.parent.mkdir(parents=True)
    path.write_bytes(content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(("start", "newline"), [("---\n", "\r\n"), ("# A comment.\n", "\n")])
def test_an_experiment_as_editors_save_it(cli, encoding, start, newline):
    text = f"{start}# @package _global_\nname: Ünï\nalgorithm:\n  lr: 3e-4\n".replace("\n", newline)
    write_experiment("own", text.encode(encoding))
    code, output = cli("--config-dir", "mine", *QUICK, "experiment=own")
    assert code == 0, output
    assert rlexp.load_runs("outputs/Ünï")["algorithm.lr"].tolist() == [3e-4]


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("demo", b"# @package _global_\nseeds: 2", "hidden by rlexp's own file"),
        ("own", b"# @package _global_\ntotal_step: 2", "Did you mean total_steps?"),
        ("own", b"seeds: 2", "# @package _global_"),
        ("own", b"# @package _global_\nseeds: [2", "own.yaml"),
        ("own", "# @package _global_\nseeds: 2".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_experiment_file_is_refused(cli, name, content, phrase):
    write_experiment(name, content)
    code, output = cli("--config-dir", "mine", *QUICK, f"experiment={name}")
    assert (code, output.count("\n")) == (2, 1), output
    assert phrase in output


def test_help_is_one_screen_and_completion_needs_no_pytorch(tmp_path):
    def run(*arguments, **variables):
        script = (
            "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules));"
            "from rlexp.__main__ import main; main()"
        )
        settings = {"cwd": tmp_path, "env": os.environ | variables, "text": True}
        return subprocess.check_output([sys.executable, "-c", script, *arguments], **settings)

    (tmp_path / "mine/env").mkdir(parents=True)
    (tmp_path / "mine/env/maze.yaml").touch()
    *lines, heavy = run("--config-dir", "mine", "--help", COLUMNS="100").splitlines()
    assert (len(lines) <= 35, max(map(len, lines)) <= 100, heavy) == (True, True, "False")
    assert {"algorithm:", "rainbow", "maze", "nature_cnn"} <= set(" ".join(lines).split())
    typed = "rlexp-train algorithm=ppo env=cart"
    assert run("-sc", "query=bash", COMP_LINE=typed).split() == ["env=cartpole", "False"]
