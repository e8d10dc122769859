"""The value of an environment variable reaches no file, and is read again when it is needed."""

import json
from pathlib import Path

import pytest
import yaml
from helpers import job_of
from omegaconf import OmegaConf

import rlexp
from rlexp.core import UsageError
from rlexp.runner.stored_config import load_run_config, resolve_section
from rlexp.tracking.variables import redact_variables, resolve_variables

SECRET = "hunter2 it's/é"
TOKEN = "${oc.env:A_TOKEN}"
SHORT_RUN = ["total_steps=300", "eval.period=300", "eval.episodes=1", "workers=1", "name=a"]
ENV = ["env=gym", "env.factory=secret_parts.Authenticated", f"env.kwargs.token={TOKEN}"]
NETWORK = ["network=custom", "network._target_=secret_parts.build_network"]


@pytest.fixture(autouse=True)
def set_token(monkeypatch):
    monkeypatch.setenv("A_TOKEN", SECRET)


def list_leaking_files():
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert files
    return [path for path in files if b"hunter2" in path.read_bytes() or "hunter2" in str(path)]


def test_no_file_holds_a_secret_and_commands_resolve_it_again(cli, evaluate, monkeypatch):
    references = ["+network.token=${env.kwargs.token}", f"report.title={TOKEN}", f"+notes={TOKEN}"]
    monkeypatch.setenv("A_GAMMA", "0.5")
    code, output = cli(
        "-m", *SHORT_RUN, *ENV, *NETWORK, *references, "algorithm.gamma=${oc.env:A_GAMMA}"
    )
    assert code == 0, output
    (run,) = Path("outputs/a").glob("*/seed-0")
    assert list(Path("outputs/a").glob("wandb/offline-run-*/*.wandb"))
    assert json.loads((run / "result.json").read_text())["concealed"] == {
        **dict.fromkeys(["env.kwargs.token", "network.token", "report.title", "notes"], TOKEN),
        "algorithm.gamma": "${oc.env:A_GAMMA}",
    }
    config = load_run_config(run)
    assert (config["algorithm"]["gamma"], config["network"]["token"]) == (0.5, SECRET)
    assert evaluate(run, "--episodes", 1, "--trust", "secret_parts")[0] == 0
    code, output = cli("--repeat", str(run), "name=b", "logger.mode=offline")
    assert code == 0, output
    policies = [Path("outputs", x, run.parent.name, "seed-0/policy.safetensors") for x in "ab"]
    assert policies[0].read_bytes() == policies[1].read_bytes()
    assert list_leaking_files() == []

    monkeypatch.setenv("A_TOKEN", "another")
    code, output = cli("--repeat", str(run))
    assert (code, f"token={TOKEN} is not what it was" in output) == (2, True), output
    code, output = evaluate(run, "--episodes", 1, "--trust", "secret_parts")
    assert (code, "env.kwargs.token reads a variable that has changed" in output) == (0, True)
    monkeypatch.delenv("A_TOKEN")
    with pytest.raises(UsageError, match="A_TOKEN, which is not set"):
        rlexp.load_policy(run, trust="secret_parts")


def test_an_error_that_quotes_a_secret_is_redacted(cli):
    assert cli(*SHORT_RUN, *ENV, "env.kwargs.fail=true", "logger=none")[0] == 1
    result = rlexp.load_runs("outputs").iloc[0]
    assert f'"{TOKEN}" rejected at /login?key={TOKEN}' in result["error"]
    assert f"key={TOKEN}" in result["traceback"]
    assert list_leaking_files() == []


def test_a_usage_error_does_not_print_a_secret(cli):
    code, output = cli("env=baird", f"env.kwargs.token={TOKEN}")
    assert (code, TOKEN in output, "hunter2" in output) == (2, True, False), output


def test_a_search_stores_no_secret_outside_the_path_named_with_it(cli, monkeypatch):
    monkeypatch.setenv("A_NAME", "private-name")
    limits = ["hydra.sweeper.n_trials=1", "hydra.sweeper.fresh_seeds=1", "seeds=1", "logger=none"]
    code, output = cli("search=reinforce", *SHORT_RUN, *ENV, *limits, "name=${oc.env:A_NAME}")
    assert code == 0, output
    assert TOKEN in Path("outputs/private-name/experiment/winner.yaml").read_text()
    (winner,) = Path("outputs/private-name-winner").glob("*/seed-*/config.yaml")
    assert yaml.safe_load(winner.read_text())["name"] == "${oc.env:A_NAME}-winner"
    assert list_leaking_files() == []


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("'Bearer ${helper}'", f"Bearer {TOKEN}"),
        ("[1,${helper}]", [1, TOKEN]),
        ("${oc.select:helper}", TOKEN),
        ("'${oc.env:UNSET_NAME,${helper}}'", f"${{oc.env:UNSET_NAME,{TOKEN}}}"),
        ("'${oc.env:UNSET_NAME,\"a, b\"}'", "${oc.env:UNSET_NAME,'a, b'}"),
        ("'${oc.decode:${oc.env:A_LIST}}'", "${oc.decode:${oc.env:A_LIST}}"),
        ("'${seed}\\${x}${helper}'", f"0\\${{x}}{TOKEN}"),
        ("'${oc.decode:\"3\"}'", 3),
        ("'\\${oc.env:A_TOKEN}'", "\\" + TOKEN),
    ],
)
def test_a_stored_value_resolves_without_other_keys(monkeypatch, written, stored):
    monkeypatch.setenv("A_LIST", "[1, two]")
    job = job_of(f"+helper={TOKEN}", f"+env.kwargs.value={written}", "+env.kwargs.used=${helper}")
    assert job.public_config["env"]["kwargs"]["value"] == stored
    assert resolve_variables(stored, {}) == job.config["env"]["kwargs"]["value"]


def test_configs_that_differ_in_a_variable_have_different_directories(monkeypatch):
    first = job_of(f"+env.kwargs.token={TOKEN}", "name=a")
    monkeypatch.setenv("A_TOKEN", "another")
    second = job_of(f"+env.kwargs.token={TOKEN}", "name=a")
    assert (first.public_config == second.public_config, first.folder != second.folder) == (
        True,
        True,
    )


def test_a_builtin_network_gets_variables_in_their_types(monkeypatch):
    monkeypatch.setenv("A_WIDTH", "8")
    stored = job_of("network.hidden=[${oc.env:A_WIDTH}]").public_config["network"]
    assert resolve_section("network", stored)["hidden"] == [8]


def test_strings_decoded_from_a_variable_are_redacted(monkeypatch):
    monkeypatch.setenv("A_LOGIN", "{user: someone, password: hunter2}")
    text = redact_variables("bad hunter2", "${oc.decode:${oc.env:A_LOGIN}}")
    assert text == "bad ${oc.env:A_LOGIN}"


def test_a_stored_config_cannot_choose_untrusted_code_or_resolvers(cli, evaluate):
    assert cli(*SHORT_RUN, "logger=none")[0] == 0
    (path,) = Path("outputs/a").glob("*/seed-0/config.yaml")
    config, calls = yaml.safe_load(path.read_text()), []
    OmegaConf.register_new_resolver("record", calls.append)
    default = "${{oc.env:UNSET_NAME,{}}}".format
    cases = [
        ({"id": None, "factory": default("user_envs.MatchBit")}, "--trust user_envs"),
        ({"id": default("'probes:Probe-v0'")}, "--trust probes"),
        ({"kwargs": f"${{oc.decode:{default("'{_target_: probes.Probe}'")}}}"}, "--trust probes"),
        ({"kwargs": {"a": default("${record:1}")}}, "resolver record"),
        ({"kwargs": {"a": f"${{oc.decode:{default(r"'\${record:1}'")}}}"}}, "resolver record"),
        ({"kwargs": {"a": default(r"'\${record:1}'")}}, "holds an interpolation"),
        ({"kwargs": {"a": "${record:1}"}}, "holds an interpolation"),
        ({"kwargs": {"a": default("${env.kwargs.a}")}}, "cannot be resolved"),
    ]
    try:
        for env, expected in cases:
            path.write_text(yaml.safe_dump(config | {"env": config["env"] | env}))
            code, output = evaluate(path.parent)
            assert (code, expected in output, calls) == (2, True, []), output
    finally:
        OmegaConf.clear_resolver("record")
