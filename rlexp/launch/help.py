"""`rlexp-train --help`, on one screen."""

import shutil
import textwrap
from collections.abc import Sequence
from pathlib import Path

GROUPS = ("algorithm", "env", "network", "buffer", "logger", "experiment", "search", "cluster")

TEMPLATE = """\
usage: rlexp-train [-m] [GROUP=OPTION ...] [KEY=VALUE ...]      (-m sweeps over a,b,c)

{groups}
keys:       seed seeds total_steps total_episodes name output_dir workers device eval.period
            eval.episodes algorithm.lr algorithm.gamma network.hidden env.id env.kwargs ...

  rlexp-train algorithm=double_dqn env=acrobot buffer=prioritized seeds=10
  rlexp-train -m algorithm=dqn,reinforce seeds=10 name=cartpole   # again: goes on from there
  rlexp-train env=gym env.id=my_envs:Maze-v0
  rlexp-train algorithm=ppo --cfg job                             # every key, with its value
  rlexp-train --repeat RUN                                        # a run's config once more
  eval "$(rlexp-train -sc install=bash)"                          # tab completion

More: --config-dir FOLDER, --hydra-help, rlexp-report STUDY, rlexp-eval RUN, rlexp-workspace"""


def help_text(directories: Sequence[Path]) -> str:
    width, lines = max(shutil.get_terminal_size((100, 40)).columns, 60), []
    for group in GROUPS:
        options = {path.stem for folder in directories for path in folder.glob(f"{group}/*.yaml")}
        wrapper = textwrap.TextWrapper(width, f"{group}:".ljust(12), " " * 12)
        lines.append(wrapper.fill(" ".join(sorted(options))))
    return TEMPLATE.format(groups="\n".join(lines))
