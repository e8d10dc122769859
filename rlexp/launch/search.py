"""A hyperparameter search by Hydra's Optuna sweeper, whose winner is then run on fresh seeds."""

import hashlib
import math
import shlex
import warnings
from dataclasses import dataclass
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig, OmegaConf

from rlexp.core import UsageError
from rlexp.formats import INCIDENTAL_KEYS, SEARCH
from rlexp.launch.arguments import quote_text
from rlexp.launch.grid import compose_point, params
from rlexp.launch.ignored_keys import find_ignored_keys, get_override_key, map_key_sources
from rlexp.launch.plan import find_hydra_directory
from rlexp.launch.study import conduct, make_folder, say
from rlexp.launch.sweep import Sweep
from rlexp.refusals import require_extra
from rlexp.runner.job import Job
from rlexp.tracking.run_folder import RunFolder
from rlexp.tracking.variables import escape_literals

WINNER = "experiment/winner.yaml"
LOWEST = -1e30
"""The database holds −∞ as its lowest number, which is below this."""


@dataclass
class Trials:
    """What the Optuna sweeper takes for its launcher."""

    sweep: Sweep
    fixed: list[str]
    score: str
    done: int

    def launch(self, batch: list[list[str]], initial_job_idx: int) -> list[JobReturn]:
        jobs = [self._plan([*self.fixed, *overrides]) for overrides in batch]
        self.sweep.train(list({job.folder: job for job in jobs if job}.values()))
        scores = [job.score(self.score) if job else -math.inf for job in jobs]
        for overrides, score in zip(batch, scores, strict=True):
            self.done += 1
            outcome = f"{score:.4g}" if math.isfinite(score) else "failed"
            say(f"Trial {self.done}: {outcome}  {' '.join(overrides)}")
        return [JobReturn(status=JobStatus.COMPLETED, _return_value=score) for score in scores]

    def _plan(self, overrides: list[str]) -> Job | None:
        """A point that cannot be built is a failed trial, unless it is the first."""
        try:
            return self.sweep.plan([overrides])[0]
        except UsageError as error:
            if not self.done:
                raise
            say(str(error))
            return None


def search(sweep: Sweep, arguments: list[str], trials: int, score: str, fresh_seeds: int) -> None:
    require_extra("A search", "search", "optuna", "hydra_plugins.hydra_optuna_sweeper")
    if score not in ("final", "area") or not all(
        type(n) is int and n > 0 for n in (trials, fresh_seeds)
    ):
        raise UsageError(
            "hydra.sweeper.score must be final or area, and its n_trials and fresh_seeds counts."
        )
    # Optuna 2.10 warns of its own age, which a user can do nothing about.
    warnings.filterwarnings("ignore", "Deprecated API features|\\w+ is experimental")
    import optuna
    from hydra_plugins.hydra_optuna_sweeper._impl import OptunaSweeperImpl

    space, fixed = _separate(params(sweep.master) + arguments)
    base, composed, misfits = compose_point(fixed, sweep.master, sweep.context)
    for message in misfits.values():
        raise UsageError(message)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = f"sqlite:///{(base.study / SEARCH).as_uri()}?uri=true"
    stored = optuna.get_all_study_summaries(storage) if (base.study / SEARCH).exists() else []
    if _hash_search(base, space, score) not in {summary.study_name for summary in stored}:
        space = _check_space(sweep, base, composed, space, arguments)
    name = _hash_search(base, space, score)
    make_folder(base.study)
    with RunFolder(base.study).lock():
        study = optuna.create_study(storage, None, None, name, "maximize", load_if_exists=True)
        done = _requeue_interrupted(study)
        if done and study.best_value > LOWEST:  # Planning it is what refuses changed code.
            sweep.plan([_best(study, fixed)])
        say(f"A search of {trials} trials in {base.study}" + f" ({done} done)" * bool(done))
        # With one seed throughout, a resumed search would draw its first points again.
        sampler = optuna.samplers.TPESampler(seed=done)
        at_once = min(base.workers, trials)
        optimiser: Any = OptunaSweeperImpl(
            sampler, "maximize", storage, name, trials - done, at_once, 1.0, None, None, None
        )
        optimiser.config, optimiser.hydra_context = sweep.master, sweep.context
        optimiser.launcher = Trials(sweep, fixed, score, done)
        sweep.record()
        optimiser.sweep(space)
    if study.best_value < LOWEST:
        raise UsageError("Every trial failed. See the runs' result.json, and narrow the ranges.")
    _confirm(sweep, _best(study, fixed), score, fresh_seeds)


def _hash_search(base: Job, space: list[str], score: str) -> str:
    """Other settings, seeds or ranges make another search, which must not share these trials."""
    identity = repr([base.folder.name, base.seeds, sorted(space), score])
    return hashlib.sha256(identity.encode()).hexdigest()[:10]


def _check_space(
    sweep: Sweep, base: Job, composed: DictConfig, space: list[str], arguments: list[str]
) -> list[str]:
    """Return the ranges that have an effect on `base`, the job of the fixed overrides.

    A search file's range without effect is dropped. Any other value without effect is an error.
    """
    for key in [text.partition("=")[0] for text in space if text[0] != "+"]:
        if OmegaConf.select(composed, key, default="?") == "?":
            raise UsageError(f"{key} is not a key of this config. Choose a search= that suits it.")

    runtime = composed.hydra.runtime
    sources = map_key_sources([*base.overrides, *space], runtime)
    ranged_names = {get_override_key(text).rpartition(".")[2] for text in space}
    for ignored in find_ignored_keys(base, composed, runtime, sources, sweep.builders.parts):
        if ignored.depends_on & ranged_names:
            continue  # It may have an effect in some trials, and the others drop it.
        if ignored.source not in space or ignored.source in arguments:
            raise UsageError(ignored.message)
        say(f"{ignored.key} has no effect on this config, so it is not searched.")
        space = [text for text in space if text != ignored.source]
    if not space:
        raise UsageError("This search has no range. Add one, such as algorithm.lr=interval(0,1).")
    return space


def _best(study: Any, fixed: list[str]) -> list[str]:
    return [*fixed, *(f"{key}={value}" for key, value in study.best_params.items())]


def _separate(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The ranges and the fixed overrides. A later one of a key replaces an earlier one."""
    latest = {one.key_or_group: one for one in OverridesParser.create().parse_overrides(arguments)}
    space, fixed = [], []
    for key, one in latest.items():
        lone = one.is_choice_sweep() and len(list(one.sweep_iterator())) == 1
        if lone:  # How a fixed override that the default config lacks gets here.
            fixed.append(f"{one.get_key_element()}={next(one.sweep_string_iterator())}")
        elif not one.is_sweep_override():
            fixed.append(str(one.input_line))
        elif key in (*INCIDENTAL_KEYS, "env"):
            raise UsageError(f"A search cannot choose {key}. Give it one value.")
        else:
            space.append(str(one.input_line))
    return space, fixed


def _requeue_interrupted(study: Any) -> int:
    """They come first again, and so go on from their checkpoints. Gives the number done."""
    from optuna.trial import TrialState

    for trial in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(trial.number, state=TrialState.FAIL)
        study.enqueue_trial(trial.params)
    return len(study.get_trials(states=[TrialState.COMPLETE]))


def _confirm(sweep: Sweep, overrides: list[str], score: str, fresh_seeds: int) -> None:
    """The seeds that chose the winner flatter it, so its reported score comes from others."""
    (chosen,) = sweep.plan([overrides])
    public = escape_literals(chosen.public_config)
    settings = {key: public[key] for key in chosen.config if key not in INCIDENTAL_KEYS}
    choices = [{f"override /{key}": x} for key, x in chosen.config["choices"].items()]
    text = yaml.safe_dump({"defaults": [*choices, "_self_"]} | settings, sort_keys=False)
    RunFolder(chosen.study).replace(WINNER, f"# @package _global_\n{text}".encode())

    used = [int(path.name.removeprefix("seed-")) for path in chosen.study.glob("*/seed-*")]
    location = f"name={quote_text(f'{public["name"]}-winner')}"
    if hydra_directory := find_hydra_directory(sweep.master.hydra.runtime):
        path = f"{public['output_dir']}/{public['name']}-winner"
        location = f"{hydra_directory[0]}={quote_text(path)}"
    jobs = sweep.plan([[*overrides, location, f"seed={max(used) + 1}", f"seeds={fresh_seeds}"]])
    say(f"The winner scored {chosen.score(score):.4g} on the seeds that chose it. On fresh ones:")
    with conduct(jobs, sweep.builders.logger):
        sweep.train(jobs)
    # Hydra takes one --config-dir, so the user's own folder of options goes on the search path.
    own = [
        x.path for x in sweep.master.hydra.runtime.config_sources if x.provider == "command-line"
    ]
    words = ["--config-dir", str(chosen.study), "experiment=winner"]
    words += [f"hydra.searchpath=['file://{path}']" for path in own]
    say(f"To run it again: rlexp-train {shlex.join(words)}")
