"""The arguments and the output of `rlexp-eval`."""

import argparse
import os
import sys
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from matplotlib.backend_bases import FigureCanvasBase

from rlexp import formats
from rlexp.analysis.statistics import estimate
from rlexp.analysis.tables import show
from rlexp.core import UsageError
from rlexp.envs.wrappers import is_modified
from rlexp.playback.layouts import layout_of
from rlexp.playback.maps import Survey, draw_map
from rlexp.playback.play import Stage
from rlexp.playback.video import picture, require_writable, write_video
from rlexp.refusals import refusing_in_one_line, require_extra
from rlexp.runner.stored_config import load_run_config
from rlexp.saved_policy import OWN_NETWORKS, load_policy
from rlexp.trust import require_trust

MAP = "policy.png"
MOST_EPISODES = 10_000
MOST_FRAMES = 2000


def main() -> None:
    parser = argparse.ArgumentParser(description="Evaluate, film and draw a run's final policy.")
    add = parser.add_argument
    add("run", type=Path, help="a run's folder, such as outputs/study/config/seed-0")
    add("--episodes", type=int, default=30, metavar="N", help="default: 30")
    add("--seed", type=int, default=0, metavar="N", help="of the first episode (default: 0)")
    add("--video", type=Path, metavar="FILE", help="film the first episode: a .gif or an .mp4")
    add("--map", type=Path, metavar="FILE", help=f"for values and actions (default: RUN/{MAP})")
    add("--trust", action="append", default=[], metavar="MODULE", help="let its code run")
    given = parser.parse_args()
    sys.path.append(str(Path.cwd()))  # For the user's own modules.
    # SDL_VIDEODRIVER stays as in training: some environments render black frames under "dummy".
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    with refusing_in_one_line():
        _check(given)
        config = load_run_config(given.run)
        stage = Stage.of(config, given.trust)
        require_trust(config["network"], given.trust, OWN_NETWORKS.__contains__, "--trust {}")
        policy = load_policy(given.run, trust=given.trust, seed=given.seed)
        if given.video and not policy.acts:
            raise UsageError("A prediction run takes no actions to film. Drop --video.")
        with stage.make(policy) as env:
            if given.video:
                _require_frames(stage, env)
            _draw(stage, env, policy, given.map, given.run / MAP)
            if policy.acts:
                _evaluate(stage, env, policy, range(given.seed, given.seed + given.episodes))
        if given.video:  # Loaded anew, so that it draws the first episode's actions again.
            policy = load_policy(given.run, trust=given.trust, seed=given.seed)
            _film(stage, policy, given.seed, given.video)


def _check(given: argparse.Namespace) -> None:
    if not (given.run / formats.CONFIG).is_file():
        inside = next(iter(sorted(given.run.glob("*/seed-*")) or given.run.glob("seed-*")), None)
        raise UsageError(f"{given.run} is not a run. Give one such as {inside or 'seed-0'}.")
    if not (0 <= given.episodes <= MOST_EPISODES and 0 <= given.seed < 2**31):
        raise UsageError(f"Give --episodes from 0 to {MOST_EPISODES:,}, and --seed below 2³¹.")
    if given.video:
        require_writable(given.video)
    if given.map and given.map.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise UsageError(f"--map {given.map} has no known format. End it in .png or .pdf.")


def _evaluate(stage: Stage, env: gymnasium.Env[Any, Any], policy: Any, seeds: range) -> None:
    if not seeds:
        return
    limit, objective = stage.limit(env), stage.objective
    rewards = (list(stage.episode(env, policy, seed, limit)) for seed in seeds)
    returns, lengths = np.array([(sum(own), len(own) - 1) for own in rewards]).T
    returns *= objective.scale(limit)
    title = objective.name.replace("_", " ") if objective.continuing else "return"
    print(f"Mean {title} over {len(seeds):,} episodes: {show(estimate(returns, 'mean'))}")
    print(f"Lowest {show(float(returns.min()))}, highest {show(float(returns.max()))}.", end=" ")
    print(f"Mean length {lengths.mean():.1f}; {(lengths == limit).sum()} ran to {limit:,} steps.")


def _draw(
    stage: Stage, env: gymnasium.Env[Any, Any], policy: Any, asked: Path | None, usual: Path
) -> None:
    wrapped = is_modified(env)
    if layout := layout_of(env, policy.spec, wrapped):
        episodic = not (wrapped or stage.objective.continuing)
        model = getattr(env.unwrapped, "finite_mdp", None) if episodic else None
        draw_map(Survey.of(policy, layout, model, stage.objective.gamma), layout, asked or usual)
        print(f"Map: {asked or usual}")
    elif asked or not policy.acts:
        raise UsageError("Only a grid, a chain or a task of two dimensions can be drawn as a map.")


def _require_frames(stage: Stage, env: gymnasium.Env[Any, Any]) -> None:
    modes = env.metadata.get("render_modes") or []
    if "rgb_array" not in modes and (modes or type(env.unwrapped).render is gymnasium.Env.render):
        raise UsageError(
            f"--video needs the render mode rgb_array, and {stage.env_factory.name} has "
            f"{modes}. Add it to metadata['render_modes'], accept render_mode in __init__, and "
            "return an RGB array from render(). Or drop --video."
        )


def _film(stage: Stage, policy: Any, seed: int, path: Path) -> None:
    with stage.make(policy, render_mode="rgb_array") as env:
        if type(env.unwrapped).__module__.startswith("gymnasium.envs."):
            require_extra("Filming this environment", "video", "pygame")
        steps = islice(stage.episode(env, policy, seed, stage.limit(env)), MOST_FRAMES)
        repeats = env.get_wrapper_attr("frame_skip") if env.has_wrapper_attr("frame_skip") else 1
        rate = (env.metadata.get("render_fps") or 10) / repeats
        write_video((picture(env.render()) for _ in steps), path, rate)
    print(f"Video: {path}")
