"""`rlexp-train`: compose a config, instantiate its parts, and hand them to the runner."""

if __name__ == "__main__":  # Before the imports, so that the workers' imports run in parallel.
    from rlexp.__main__ import main

    main()
    raise SystemExit

import gc
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

import rlexp
from rlexp.agents.task import Task
from rlexp.compiled.random import make_streams
from rlexp.core import Director, Env, Logger, UsageError, supply
from rlexp.envs.build import build_env, make_env_factory
from rlexp.envs.conformance import check_env
from rlexp.envs.factory import EnvFactory
from rlexp.envs.report import EnvReport
from rlexp.envs.windows import Windows
from rlexp.launch.command import exiting_in_one_line
from rlexp.launch.ignored_keys import require_effect
from rlexp.launch.plan import plan
from rlexp.launch.rehearsal import rehearse
from rlexp.launch.study import conduct
from rlexp.networks.build import Network
from rlexp.networks.executors import Placement
from rlexp.networks.normalized import Moments
from rlexp.objective import Objective
from rlexp.runner.data_digests import stat_named_paths
from rlexp.runner.evaluation import Evaluator
from rlexp.runner.fingerprint import fingerprint
from rlexp.runner.job import Config, Job, count_workers
from rlexp.runner.population import Parts
from rlexp.runner.workers import Builders, train_jobs
from rlexp.signatures import instantiate_partial


def factory(config: Config, part: str) -> Callable[..., Any]:
    """The part with its settings bound. What only the runner knows is supplied later."""
    section = config[part]
    if part == "env" and "wrappers" in section:  # Each waits for the environment that it wraps.
        section = section | {"wrappers": [one | {"_partial_": True} for one in section["wrappers"]]}
    return instantiate_partial(section, part)


def objective_of(config: Config) -> Objective:
    return Objective(config["objective"], config["algorithm"].get("gamma", 1.0))


def build_env_factory(config: Config) -> EnvFactory | None:
    """How one instance of the environment is made. None if `env._target_` is the user's own."""
    builder: Any = factory(config, "env")
    if builder.func is not build_env:
        return None
    settings = {key: value for key, value in builder.keywords.items() if key != "compiled"}
    env_factory: EnvFactory = supply(
        partial(make_env_factory, **settings), continuing=objective_of(config).continuing
    )
    return env_factory


def check_config_env(config: Config) -> EnvReport:
    if not (env_factory := build_env_factory(config)):
        return EnvReport()
    paths_before = stat_named_paths(config)
    report = check_env(env_factory)
    if report.samples_own_task and config["eval"]["episodes"] and config["isolate_env"] == "auto":
        raise UsageError(
            f"Each instance of {env_factory.name} is a different task, so evaluation would score "
            "another one than training learns. Seed what its constructor samples, or sample that "
            "in reset. To evaluate on other tasks on purpose, set isolate_env=true."
        )
    paths = stat_named_paths(config)
    # Added to the cached report, since the environment's next job is not checked again.
    report.written_path_keys |= {key for key in paths if paths[key] != paths_before.get(key)}
    return report


def build_parts(config: Config, seeds: Sequence[int], env_report: EnvReport | None = None) -> Parts:
    objective, report = objective_of(config), env_report or check_config_env(config)
    paths = stat_named_paths(config)
    paths_before = {key: paths[key] for key in paths.keys() - report.written_path_keys}

    def make_env(lanes: int, window: int, autoreset: bool = True, role: str = "training") -> Env:
        env: Env = supply(
            factory(config, "env"),
            members=len(seeds),
            lanes=lanes,
            endless=objective.continuing,
            report=report,
            isolate=config["isolate_env"],
            autoreset=autoreset,
            construction_streams=make_streams(seeds, f"{role} construction"),
        )
        open_envs.callback(env.close)
        return Windows(env, window) if objective.continuing else env

    with ExitStack() as open_envs:  # Closes them if a later part cannot be built.
        env = make_env(1, config["window"])
        agent, moments = build_agent(config, seeds, env)
        if isinstance(agent, Director):
            open_envs.close()
            # It starts every episode itself, and a second reset would skip one of a sequence.
            env = make_env(agent.wanted.shape[1], config["window"], not report.history_dependent)
            agent.direct(env)

        evaluator, settings = None, config["eval"]
        if settings["episodes"]:
            make = partial(make_env, window=settings["window"], autoreset=False, role="evaluation")
            limits = (settings["episodes"], settings["max_steps"])
            evaluator = Evaluator(
                make,
                seeds,
                objective,
                *limits,
                report.needs_sequential_evaluation or config["isolate_env"] is True,
            )
        code = fingerprint(config, env.modules, paths_before)
        open_envs.pop_all()
    return Parts(agent, env, evaluator, objective, moments, code, report)


def build_agent(config: Config, seeds: Sequence[int], env: Env) -> tuple[Any, Moments | None]:
    budget = (config["total_steps"], config["total_episodes"], objective_of(config))
    moments = Moments(len(seeds), env.spec.encoding) if config["normalize_observations"] else None
    placement = Placement(config["device"], min(count_workers(config), config["seeds"]))
    network = Network(factory(config, "network"), placement, moments)
    task = Task(env.spec, env.model, seeds, *budget, network, load_fixed_policy)
    buffer = {"buffer": factory(config, "buffer")} if "buffer" in config else {}
    return supply(factory(config, "algorithm"), task=task, **vars(task), **buffer), moments


def load_fixed_policy(run: str) -> Any:
    """The policy that `algorithm.policy` or `algorithm.behaviour` names."""
    policy = rlexp.load_policy(run)
    if policy.uses_wrapper_statistics:
        raise UsageError(
            f"{run} was trained under a wrapper whose statistics this run's wrappers would not "
            "have. Train it with normalize_observations=true in place of that wrapper."
        )
    return policy


def build_logger(job: Job) -> Logger:
    logger: Logger = supply(factory(job.config, "logger"), directory=job.study)
    return logger


BUILDERS = Builders(check_config_env, build_parts, build_logger)
gc.freeze()  # Searching PyTorch's modules for garbage would cost a short command half a second.


def train(config: DictConfig) -> float:
    """Train one job, and return its mean score for a sweeper to maximise."""
    context: Any = HydraConfig.get()
    if context.mode == RunMode.MULTIRUN:  # The sweeper then shows progress and reports.
        job = rehearse(plan(config, context.runtime), BUILDERS)
        pooled = str(context.launcher._target_).endswith("JoblibLauncher")  # It has the cores.
        train_jobs([job], BUILDERS, 1 if pooled else job.workers)
        return job.score()

    with exiting_in_one_line():
        job = plan(config, context.runtime)
        require_effect(job, config, context, build_parts)
        job = rehearse(job, BUILDERS)
        with conduct([job], build_logger):
            train_jobs([job], BUILDERS, job.workers)
        return job.score()
