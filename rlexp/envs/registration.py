"""Tells Gymnasium of rlexp's own tasks, without importing them."""

import gymnasium

TASKS_AND_TIME_LIMITS = {
    "rlexp/AliasedGridworld-v0": ("aliased_gridworld", 100),
    "rlexp/Baird-v0": ("baird", 100),
    "rlexp/BlindCliffwalk-v0": ("blind_cliffwalk", None),
    "rlexp/BoyanChain-v0": ("boyan_chain", None),
    "rlexp/ChainWalk-v0": ("chain_walk", 50),
    "rlexp/CliffWalking-v0": ("cliff_walking", None),
    "rlexp/DuelingCorridor-v0": ("dueling_corridor", 100),
    "rlexp/MaximizationBias-v0": ("maximization_bias", None),
    "rlexp/PuckWorld-v0": ("puck_world", 1000),
    "rlexp/PuckWorldDiscrete-v0": ("puck_world_discrete", 1000),
    "rlexp/RandomWalk-v0": ("random_walk", None),
    "rlexp/ShortCorridor-v0": ("short_corridor", 1000),
}


def register() -> None:
    for name, (task, limit) in TASKS_AND_TIME_LIMITS.items():
        entry = "rlexp.envs.registered:RegisteredEnv"
        gymnasium.register(name, entry, max_episode_steps=limit, kwargs={"task": task})
