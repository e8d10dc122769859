"""Which jobs train in a worker process even with `workers=1`. It does not import PyTorch."""

import re
from typing import cast

from omegaconf import DictConfig, OmegaConf

from rlexp.processes import preload_modules, start_fork_server
from rlexp.runner.job import Config
from rlexp.trust import named_code

BUILT_IN_ENV_IDS = re.compile(r"(rlexp/\w+|Acrobot|CartPole|MountainCar|Pendulum)-v\d")


def requires_worker(config: Config, job_count: int = 1) -> bool:
    """Whether a crash or a signal could cost another job, or come from code other than rlexp's.

    `config` may be unchecked and unresolved.
    """
    if config.get("isolate_env") is False and config.get("workers") == 1:
        return False
    env = config.get("env")
    return (
        job_count > 1
        or not isinstance(env, dict)
        or not BUILT_IN_ENV_IDS.fullmatch(str(env.get("id")))
        or any(not name.startswith("rlexp.") for name in named_code(config))
    )


def prepare_workers() -> None:
    """Have the fork server import the training code, in parallel with the caller."""
    preload_modules("rlexp.train")
    start_fork_server()


def prepare_workers_if_likely(composed: DictConfig, job_count: int, parallel: bool) -> None:
    """Call this before importing PyTorch. A wrong guess costs only time.

    `parallel` is whether this process may train the jobs in several workers.
    """
    config = cast(Config, OmegaConf.to_container(composed))
    config.pop("hydra", None)
    single_run = job_count == 1 and config.get("seeds") == 1
    single_worker = config.get("workers") == 1 or config.get("device") == "cuda"
    if requires_worker(config, job_count) or (parallel and not (single_run or single_worker)):
        modules = [name.rpartition(".")[0] for name in named_code(config)]
        preload_modules(*(name for name in modules if name.startswith("rlexp.")))
        prepare_workers()
