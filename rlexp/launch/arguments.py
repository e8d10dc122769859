"""Makes Hydra read arguments and files as the user meant them."""

import argparse
import re
import sys
from pathlib import Path

from hydra._internal.core_plugins import file_config_source
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import get_args_parser
from hydra.plugins.config_source import ConfigResult

from rlexp.core import UsageError
from rlexp.launch.errors import describe_added_group
from rlexp.launch.help import help_text
from rlexp.launch.repeat import offer_to_hydra
from rlexp.refusals import require_extra, unknown

_PACKAGE = Path(__file__).resolve().parents[1]
CONFIG_DIRECTORY = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""Inside the package in a wheel, and beside it in a checkout."""

SWEEP_DIRECTORY_IN_RUN_DIRECTORY = (
    "hydra.sweep.dir='${hydra.run.dir}/.hydra/${now:%Y-%m-%d_%H-%M-%S_%f}'"
)
PRIMARY_GROUPS = ("algorithm", "env", "logger", "experiment", "variant", "search", "cluster")
CLUSTERS_AND_PLUGINS = {"ray": "hydra_ray_launcher", "slurm": "hydra_submitit_launcher"}


class FileConfigSource(file_config_source.FileConfigSource):
    """Reads the header with `read_header`. Hydra requires this class name."""

    def load_config(self, config_path: str) -> ConfigResult:
        result = super().load_config(config_path)
        path = Path(self.path, self._normalize_file_name(config_path))
        result.header = read_header(path)
        return result


def read_header(path: Path) -> dict[str, str | None]:
    """Find the `# @package` line also after a byte-order mark, `---` or other comments."""
    preamble = r"(?:\s|#.*\n|%.*\n|---)*?"
    found = re.match(rf"{preamble}#\s*@package +(\S+)", path.read_text("utf-8-sig"))
    return {"package": found[1] if found else None}


def prepare(arguments: list[str]) -> list[str]:
    SourcesRegistry.instance().types["file"] = FileConfigSource
    # Since Python 3.14 argparse refuses a help text that is no string, and Hydra 1.3 has one.
    argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    parser = argparse.ArgumentParser("rlexp-train", add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd", type=Path)
    parser.add_argument("-c")  # Hydra's --cfg, which would else count as short for -cd.
    directory = parser.parse_known_args(arguments)[0].config_dir
    if {"-h", "--help"} & {*arguments}:
        print(help_text([CONFIG_DIRECTORY, directory or CONFIG_DIRECTORY]))
        sys.exit()
    _refuse_hidden_files(directory)
    arguments = _with_repeat_resolved(arguments)
    if {"-m", "--multirun"} & {*arguments} and {"-c", "--cfg", "-i", "--info"} & {*arguments}:
        raise UsageError("--cfg and --info show one job. Drop -m, and give each key one value.")
    for name, plugin in CLUSTERS_AND_PLUGINS.items():
        if f"cluster={name}" in arguments:
            require_extra(f"cluster={name}", name, f"hydra_plugins.{plugin}")
    if any(argument.startswith("hydra.sweep.subdir=") for argument in arguments):
        raise UsageError(
            "hydra.sweep.subdir has no effect, since a job's directory is named by its config. "
            "Remove it."
        )
    if any(argument.startswith("hydra.run.dir=") for argument in arguments):
        arguments = [SWEEP_DIRECTORY_IN_RUN_DIRECTORY, *arguments]  # A later override replaces it.
    # Hydra's parser accepts overrides only as one contiguous sequence.
    overrides = get_args_parser().parse_intermixed_args(arguments).overrides
    return [*map(as_meant, overrides), *(text for text in arguments if text not in overrides)]


def as_meant(argument: str) -> str:
    key, equals, value = argument.partition("=")
    if value == "null" and "." not in key and (CONFIG_DIRECTORY / key).is_dir():
        options = sorted(path.stem for path in (CONFIG_DIRECTORY / key).glob("*.yaml"))
        raise unknown(argument, "an option", options)
    if key.startswith("+") and (group := key.lstrip("+")) in PRIMARY_GROUPS and value[:1] != "{":
        raise UsageError(describe_added_group(group, value))
    if key.startswith("env.kwargs") and equals:
        return f"++{argument}"  # Any keyword is welcome, and not only those already there.
    if key in ("name", "output_dir") and equals and not re.search(r"""^['"]|,""", value):
        # As text, or Hydra would read 2027_01 as a number, and refuse brackets and accents.
        return f"{key}={quote_text(value)}"
    return argument


def quote_text(value: str) -> str:
    """In Hydra's quotes, only the backslashes before a quote are doubled."""
    doubled = re.sub(r"(\\+)(?='|$)", r"\1\1", value)
    return "'{}'".format(doubled.replace("'", r"\'"))


def _with_repeat_resolved(arguments: list[str]) -> list[str]:
    parser = argparse.ArgumentParser("rlexp-train", add_help=False, allow_abbrev=False)
    parser.add_argument("--repeat", type=Path, metavar="RUN")
    own, rest = parser.parse_known_args(arguments)
    if not own.repeat:
        return arguments
    return ["--config-name", offer_to_hydra(own.repeat, CONFIG_DIRECTORY / "config.yaml"), *rest]


def _refuse_hidden_files(directory: Path | None) -> None:
    """Hydra would take rlexp's file over the user's without a word."""
    if directory and directory.resolve() != CONFIG_DIRECTORY:
        for path in directory.glob("*/**/*.yaml"):
            if (CONFIG_DIRECTORY / path.relative_to(directory)).exists():
                raise UsageError(f"{path} is hidden by rlexp's own file of that name. Rename it.")
