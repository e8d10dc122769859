"""The start of `rlexp-train`. Help, completion and a mistyped name do not wait for PyTorch."""

from importlib import import_module

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from rlexp.launch.command import run_command
from rlexp.runner.supervision import prepare_workers_if_likely


def _train(config: DictConfig) -> float:
    pooled = str(HydraConfig.get().launcher["_target_"]).endswith("JoblibLauncher")
    prepare_workers_if_likely(config, job_count=1, parallel=not pooled)
    return float(import_module("rlexp.train").train(config))


def main() -> None:
    run_command(_train)


if __name__ == "__main__":
    # Under its own name, so that a launcher's workers can import what they are sent.
    import_module("rlexp.__main__").main()
