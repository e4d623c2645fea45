"""Scores a policy on whole episodes, and films it."""

from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np
import torch

from rlrun.agents import Agent
from rlrun.engine.machine import torch_settings
from rlrun.envs.batch import Envs
from rlrun.envs.make import Env
from rlrun.envs.rendering import render
from rlrun.envs.spaces import Spaces
from rlrun.experience.timestep import Arrays
from rlrun.seeds import stream

SIDE_BY_SIDE = 10


def act(agent: Agent, obs: Arrays) -> np.ndarray:
    with torch.no_grad():
        return agent.policy(agent.tensors(obs)).cpu().numpy()


def evaluate(agent: Agent, spaces: Spaces, make: Callable[[], Env], seed: int, episodes: int) -> list[float]:
    """The returns of the deterministic policy.

    Episode k of a seed always starts the same way, in a new environment, and is played to its end.
    """
    seeds = stream(seed, "evaluation").spawn(episodes)
    returns = [0.0] * episodes
    # Rounding is fixed too, so that a reloaded policy scores exactly what was logged.
    with torch_settings(threads=1, onednn=False):
        for first in range(0, episodes, SIDE_BY_SIDE):
            group = seeds[first : first + SIDE_BY_SIDE]
            with closing(Envs([make() for _ in group], spaces)) as envs:
                envs.reset(group)
                playing = [True] * len(group)
                while True in playing:
                    envs.step(act(agent, envs.obs), playing)
                    for episode in envs.finished:
                        returns[first + episode.env], playing[episode.env] = episode.total, False
    return returns


def film(agent: Agent, spaces: Spaces, env: Env, seed: int, every: int = 1) -> Iterator[np.ndarray]:
    """Frames of the first evaluation episode. Closes `env`."""
    with closing(Envs([env], spaces)) as envs:
        envs.reset(stream(seed, "evaluation").spawn(1))
        while not envs.finished:
            if len(envs.episodes[0].actions) % every == 0:
                yield render(env)
            envs.step(act(agent, envs.obs), [True])
