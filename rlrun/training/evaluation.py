"""Scores a policy on whole episodes, and films it."""

import math
import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import numpy as np
import torch

from rlrun.agents import Agent, evaluating
from rlrun.engine.hardware import torch_settings
from rlrun.envs.batch import Envs, Episode
from rlrun.envs.make import Recipe
from rlrun.envs.rendering import render
from rlrun.envs.trial import Findings
from rlrun.envs.wrappers import CUT
from rlrun.experience.timestep import Arrays
from rlrun.system.seeds import globals_kept, number, seed_globals, stream

SIDE_BY_SIDE = 10


def evaluate(
    agent: Agent,
    recipe: Recipe,
    found: Findings,
    seed: int,
    episodes: int,
    stochastic: bool = False,
    tapes: list[Any] | None = None,
    side_by_side: int = SIDE_BY_SIDE,
) -> list[Episode]:
    """Episode k of a seed always starts the same way, in a new environment, and is played to its end.

    `tapes` gets each episode's steps, as Simulator records them.
    """
    seeds = stream(seed, "evaluation").spawn(episodes)
    played: list[Episode] = []
    together, act = side_by_side if recipe.independent else 1, agent.draw if stochastic else agent.decide
    # Rounding is fixed too, so that a reloaded policy scores exactly what was logged.
    with torch_settings(threads=1, onednn=False), globals_kept():
        seed_globals(number(seed, "evaluation"))
        for first in range(0, episodes, together):
            with closing(Envs(recipe, found, seeds[first : first + together], env=found.rewound_instance())) as envs:
                for simulator in envs.simulators if tapes is not None else ():
                    simulator.tape = []
                    tapes.append(simulator.tape)  # type: ignore[union-attr]
                played += _play(agent, envs, act)
    return played


def _play(agent: Agent, envs: Envs, act: Callable[[Arrays], np.ndarray]) -> list[Episode]:
    envs.reset()
    playing, played, rewards = [True] * envs.num_envs, list(envs.episodes), []
    promised, gamma = _values(agent, envs.obs), float(agent.gamma)
    while True in playing:
        step = envs.step(act(envs.obs), playing)
        rewards.append(step.reward)
        rest = _values(agent, step.next_obs) if promised and step.done != step.terminated else None
        for episode in envs.finished:
            i, length = episode.env, episode.length
            if promised:  # past a time limit, the critic's word is all there is
                earned = sum(gamma**t * row[i] for t, row in enumerate(rewards))
                earned += gamma**length * rest[i] if rest and not step.terminated[i] else 0
                episode.info |= {"eval/q": promised[i], "eval/discounted_return": earned}
            playing[i], episode.actions = False, episode.actions[:0]
    return played


def _values(agent: Agent, obs: Arrays) -> list[float] | None:
    with suppress(Exception), torch.no_grad(), evaluating(agent):  # it may have no critic, or a user's
        values = agent.state_value(agent.tensors(obs))
        return values.reshape(len(next(iter(obs.values())))).tolist()
    return None


def scores(episodes: list[Episode]) -> dict[str, float]:
    """By TensorBoard's tags."""
    returns = [episode.total for episode in episodes]
    values = {"eval/return": statistics.fmean(returns), "eval/return_std": statistics.pstdev(returns)}
    for tag, key in ("eval/success", "train/success"), ("eval/q",) * 2, ("eval/discounted_return",) * 2:
        if any(key in episode.info for episode in episodes):
            values[tag] = sum(episode.info.get(key, 0) for episode in episodes) / len(episodes)
    return values


@contextmanager
def filming(
    agent: Agent,
    recipe: Recipe,
    found: Findings,
    seed: int,
    most_per_second: float = math.inf,
    stochastic: bool = False,
) -> Iterator[tuple[Iterator[np.ndarray], float]]:
    """The frames of the first evaluation episode, and how many of them make a second."""
    with globals_kept(), ExitStack() as stack:
        env = found.rewound_instance() or stack.enter_context(closing(recipe(render=True)))
        envs = stack.enter_context(closing(Envs(recipe, found, stream(seed, "evaluation").spawn(1), env=env)))
        fps = (env.metadata.get("render_fps") or 30) / recipe.config.action_repeat
        every = math.ceil(fps / most_per_second) or 1

        def frames() -> Iterator[np.ndarray]:
            envs.reset()
            while not envs.finished:
                if envs.episodes[0].length % every == 0:
                    yield render(env)
                envs.step((agent.draw if stochastic else agent.decide)(envs.obs), [True])

        yield frames(), fps / every


def cut_notice(episode: Episode) -> str | None:
    cap = episode.info.get(f"info_last/{CUT}")
    return (
        f"rlrun cut an episode at {cap:,.0f} steps, as it has no time limit. Set one with env.max_episode_steps"
        if cap
        else None
    )
