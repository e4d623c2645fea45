"""Scores a policy on whole episodes, and films it."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from rlrun.agents import Agent
from rlrun.engine.hardware import torch_settings
from rlrun.envs.batch import Envs, Episode
from rlrun.envs.make import Env, Recipe
from rlrun.envs.rendering import render
from rlrun.envs.trial import Findings
from rlrun.envs.wrappers import CUT
from rlrun.system.seeds import globals_kept, number, seed_globals, stream

SIDE_BY_SIDE = 10


def evaluate(agent: Agent, recipe: Recipe, found: Findings, seed: int, episodes: int) -> list[Episode]:
    """Those of the deterministic policy.

    Episode k of a seed always starts the same way, in a new environment, and is played to its end.
    """
    seeds = stream(seed, "evaluation").spawn(episodes)
    played: list[Episode] = []
    together = SIDE_BY_SIDE if recipe.independent else 1
    # Rounding is fixed too, so that a reloaded policy scores exactly what was logged.
    with torch_settings(threads=1, onednn=False), globals_kept():
        seed_globals(number(seed, "evaluation"))
        for first in range(0, episodes, together):
            with closing(Envs(recipe, found, seeds[first : first + together], env=found.rewound_instance())) as envs:
                envs.reset()
                playing, played = [True] * envs.num_envs, played + envs.episodes
                while True in playing:
                    envs.step(agent.decide(envs.obs), playing)
                    for episode in envs.finished:
                        playing[episode.env], episode.actions = False, episode.actions[:0]
    return played


def film(agent: Agent, recipe: Recipe, found: Findings, env: Env, seed: int, every: int = 1) -> Iterator[np.ndarray]:
    """Frames of the first evaluation episode."""
    with globals_kept(), closing(Envs(recipe, found, stream(seed, "evaluation").spawn(1), env=env)) as envs:
        envs.reset()
        while not envs.finished:
            if envs.episodes[0].length % every == 0:
                yield render(env)
            envs.step(agent.decide(envs.obs), [True])


def cut_notice(episode: Episode) -> str | None:
    cap = episode.info.get(f"info_last/{CUT}")
    return (
        f"rlrun cut an episode at {cap:,.0f} steps, as it has no time limit. Set one with env.max_episode_steps"
        if cap
        else None
    )
