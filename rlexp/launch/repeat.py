"""`--repeat RUN`: a run's own config as Hydra's primary one, whatever the defaults are now."""

from pathlib import Path
from typing import Any

import yaml
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from rlexp import formats
from rlexp.core import UsageError
from rlexp.tracking.run_folder import RunFolder
from rlexp.tracking.variables import escape_literals

NAME = "repeated_run"


def offer_to_hydra(run: Path, usual: Path) -> str:
    """Gives the config's name. `usual` is the primary config, whose Hydra settings still hold."""
    from rlexp.runner import stored_config  # Late, so that `--help` does not import PyTorch.

    if not (run / formats.CONFIG).is_file():
        raise UsageError(f"{run} is not a run. Give --repeat a folder such as seed-0.")
    config = OmegaConf.create(escape_literals(stored_config.read_stored_config(run)))
    result, primary = RunFolder(run).result(), yaml.safe_load(usual.read_bytes())
    concealed = result.get("concealed", {})
    if "concealed_hashes" not in result:  # Version 0.1 stored the resolved values in config.yaml.
        for key, written in concealed.items():
            OmegaConf.update(config, key, written, merge=False)
    if concealed:
        keys = [key for key in config if key not in formats.INCIDENTAL_KEYS]
        resolved: Any = OmegaConf.to_container(OmegaConf.masked_copy(config, keys), resolve=True)
        for key in stored_config.list_changed_keys(run, stored_config.convert_config(resolved)):
            raise UsageError(
                f"{key}={concealed[key]} is not what it was for {run}. Set it as it was."
            )
    hydras = [entry for entry in primary["defaults"] if "hydra/" in str(entry)]
    own = {"defaults": ["_self_", *hydras], "name": primary["name"], "hydra": primary["hydra"]}
    ConfigStore.instance().store(NAME, OmegaConf.merge(config, own))
    return NAME
