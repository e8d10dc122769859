"""The training loop. Each call in it covers the whole population."""

from time import monotonic

from rlexp.runner.keeper import Keeper, save_checkpoints
from rlexp.runner.population import Population
from rlexp.runner.stopping import Stopped

METRIC_POINTS = 100
SHORTEST_METRIC_PERIOD = 100


def train(population: Population, total_steps: int, eval_period: int, period: float | None) -> None:
    """Step from mark to mark. At each, all live members have taken exactly that many steps.

    `period` is the seconds between checkpoints.
    """
    agent, env, episodes = population.agent, population.env, population.episodes
    outcome, moments, keeper = env.outcome, population.moments, Keeper(population, period)
    metric_period = max(total_steps // METRIC_POINTS, SHORTEST_METRIC_PERIOD)
    try:
        population.attend(outcome)
        while population.live:
            mark = population.mark
            for step in population.steps_until(mark):
                transition = env.step(agent.act(env.observation, step))
                if moments:
                    moments.add(outcome.observation, env.active)
                agent.observe(transition, step)

                if episodes.add(outcome) or env.faults:
                    population.attend(outcome)
                    if not population.live:
                        return
                if monotonic() > keeper.next_visit:
                    keeper.visit()

            if mark == total_steps:
                population.finish(list(population.live))
            if mark % metric_period == 0:
                population.measure(list(population.live))
            if mark % eval_period == 0:
                population.evaluate(list(population.live))
            waits = (period - mark % period for period in (metric_period, eval_period))
            population.mark = min(mark + min(waits), total_steps)
    except Stopped:
        if period:
            save_checkpoints(population)
    finally:
        population.collect()
