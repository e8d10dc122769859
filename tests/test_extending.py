"""The user's own parts, as docs/extending.md shows them."""

import re
import shlex
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import safetensors.numpy
from helpers import command, floats, parts_of, probe, train

import rlexp
from rlexp.agents.autograd import loss_errors

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"```\w+\n# (\S+\.\w+)\n(.*?)```", PAGE, re.DOTALL))
COMMANDS = [
    shlex.split(text.replace("\\\n", ""))
    for text in re.findall(r"```bash\nrlexp-train (.*?)```", PAGE, re.DOTALL)
]


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    yield tmp_path
    gymnasium.registry.pop("Chain-v0", None)
    for name in FILES:
        sys.modules.pop(Path(name).stem, None)


@pytest.mark.parametrize("arguments", COMMANDS, ids=range(len(COMMANDS)))
def test_an_example_learns_its_task(folder, cli, arguments):
    quiet = [] if "logger=none" in arguments else ["logger=none"]
    if "seeds=2" in arguments:  # As processes of their own, which must find the modules.
        code, output = command(folder, *arguments, *quiet, "workers=2", "name=a", PYTHONPATH=None)
    else:
        code, output = cli(*arguments, *quiet, "name=a")
    assert code == 0, output
    runs = rlexp.load_runs(folder / "outputs/a")
    assert runs["eval_return"].min() == 1
    assert set(runs["population"]) == {1}
    if not quiet:
        assert '"eval/return": 1.0' in next(folder.glob("outputs/a/*.jsonl")).read_text()


def test_a_part_may_name_types_that_only_a_checker_imports(cli, tmp_path):
    (tmp_path / "typed.py").write_text(
        "import torch\n"
        "def make(inputs: Size, outputs: Size) -> Module: return torch.nn.Linear(inputs, outputs)\n"
    )
    own = ["network=custom", "network._target_=typed.make", "total_steps=10", "logger=none"]
    code, output = cli(*own)
    assert code == 0, output
    assert rlexp.load_policy(next(tmp_path.glob("outputs/*/*/seed-0")), trust="typed")([0] * 4) < 2


@pytest.mark.parametrize(
    ("name", "phrase"),
    [("Loose", "register_buffer"), ("Restless", "self.training"), ("Paired", "one tensor")],
)
def test_a_module_that_would_mislead_is_refused(cli, name, phrase):
    code, output = cli("network=custom", f"network._target_=probes.{name}")
    assert (code, output.count("\n"), phrase in output) == (2, 1, True), output


@pytest.mark.parametrize("setup", ["algorithm.batch_size=50", "algorithm=reinforce"])
def test_padding_never_spoils_a_module_that_dislikes_zeros(tmp_path, setup):
    (run,) = train(
        tmp_path,
        "network=custom",
        "network._target_=probes.Unit",
        setup,
        "total_steps=1100",
        "eval.episodes=0",
    )
    assert run.result()["error"] is None


def test_a_loss_becomes_each_members_own_errors():
    outputs, targets = floats(3, 4, 2), floats(3, 4, 2, seed=1)
    errors, losses = loss_errors(
        lambda x, y: ((x - y) ** 2).sum() / 2, outputs, np.array([4, 0, 1]), targets
    )
    expected = (targets - outputs) * (np.arange(4) < np.array([[4], [0], [1]]))[:, :, None]
    np.testing.assert_allclose(errors, expected, atol=1e-6)
    np.testing.assert_allclose(losses, (expected**2).sum(axis=(1, 2)) / 2, rtol=1e-5)


def test_a_nested_dicts_encoding_ignores_key_order():
    rows = []
    for backwards in (False, True):
        env = parts_of(*probe("Nested"), f"+env.kwargs.backwards={backwards}").env
        env.reset(np.zeros(1, np.uint64))
        rows.append(env.observation.ravel().tolist())
    assert rows == [[1, 0, 1, 2, 0, 255, 0, 255, 0.5, 1]] * 2


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("algorithm", ["rainbow", "ppo", "cross_entropy"])
def test_mixed_spaces_train_and_the_saved_policy_sees_what_training_saw(
    tmp_path, algorithm, normalize
):
    overrides = [
        f"algorithm={algorithm}",
        f"normalize_observations={normalize}",
        "total_steps=1100",
    ]
    (run,) = train(tmp_path, *probe("Nested"), *overrides)
    assert run.result()["updates"] > 0
    observation, _ = gymnasium.make("probes:Nested-v0").reset()
    assert rlexp.load_policy(run.path)(observation) == 1


@pytest.mark.parametrize("algorithm", ["dqn", "reinforce", "cross_entropy"])
def test_normalisation_rescues_badly_scaled_observations_and_is_saved(tmp_path, algorithm):
    overrides = [*probe("Faint"), f"algorithm={algorithm}", "total_steps=3000", "eval.episodes=200"]
    raw, normalized = (
        train(tmp_path, *overrides, "eval.period=1e9", f"normalize_observations={choice}")[0]
        for choice in (False, True)
    )
    assert raw.result()["eval_return"] < 0.7
    assert normalized.result()["eval_return"] > 0.9
    saved = safetensors.numpy.load_file(normalized.path / "policy.safetensors")
    assert [saved["observation_mean"], saved["observation_std"]] == pytest.approx(
        [100, 0.01], rel=0.05
    )
    assert [rlexp.load_policy(normalized.path)([seen]) for seen in (99.98, 100.02)] == [0, 1]


def test_wrappers_tell_tasks_apart(tmp_path):
    for wrappers in ("", "{_target_:gymnasium.wrappers.ClipReward,max_reward:0.5}"):
        train(tmp_path, "total_steps=100", f"env.wrappers=[{wrappers}]")
    runs = rlexp.load_runs(tmp_path).set_index("task")
    wrapped = runs.loc["CartPole-v1 ClipReward(max_reward=0.5)"]
    assert not wrapped["compiled_env"]
    assert wrapped["metrics.wrapped_return"] == pytest.approx(0.5 * wrapped["train_return"])
