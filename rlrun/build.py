"""From a checked config to the agent and environments that it describes. All refusals happen here, before training."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from rlrun import resources
from rlrun.agents import Agent
from rlrun.config.keys import BOOKKEEPING, flatten
from rlrun.config.overrides import with_overrides
from rlrun.engine.machine import Setup, resolve, torch_settings
from rlrun.envs.make import Env, EnvFunction, can_fork, episode_limit, is_mujoco, make_env, resolve_id
from rlrun.envs.rendering import render
from rlrun.envs.spaces import Spaces
from rlrun.errors import ConfigError
from rlrun.imports import import_class
from rlrun.runs.folder import CONFIG, read_config
from rlrun.seeds import stream

CHANGEABLE = (*BOOKKEEPING, "steps", "precision", "stop_at_return", "eval.episodes", "algo.batch_size")


@dataclass
class Parts:
    env_id: str
    make_env: Callable[..., Env]
    spaces: Spaces
    agent: Agent
    setup: Setup
    memory: int  # bytes of experience
    episode_limit: int


def build(config: dict[str, Any], env_function: EnvFunction | None = None) -> Parts:
    """Fills in the full env.id. Takes none of the memory that training will."""
    config["env"]["id"] = resolve_id(config["env"]["id"])
    make = partial(make_env, config["env"], env_function)
    with closing(make(render=bool(config["eval"]["video_every"]))) as env:
        spaces, limit = Spaces.of(env, config["env"]["frame_stack"]), episode_limit(env)
        forkable, slow = can_fork(config["env"], env), is_mujoco(env)
        if config["eval"]["video_every"]:
            env.reset()
            render(env)
    agent = build_agent(config, spaces)
    memory, updates = agent.plan(config["steps"])
    if memory > 0.9 * resources.memory():
        key = "buffer_size" if "buffer_size" in config["algo"] else "rollout_steps"
        raise ConfigError(
            f"algo.{key}={config['algo'].get(key)} would take {memory / 1e9:,.1f} GB, "
            f"and this machine has {resources.memory() / 1e9:,.1f} GB. Lower algo.{key}."
        )
    setup = resolve(config, agent, updates, forkable, slow)
    return Parts(config["env"]["id"], make, spaces, agent, setup, memory, limit)


def resumed_config(folder: Path, config: dict[str, Any], overrides: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The config to continue a run with, and how it differs from `config`. Refuses what cannot change mid-run."""
    # The folder's config holds the overrides of an earlier resume, even one that died before its first checkpoint.
    new = with_overrides(read_config(folder) if (folder / CONFIG).exists() else config, overrides)
    before, after = flatten(config), flatten(new)
    changes = {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}
    # Not gamma: the buffer holds rewards that are already discounted.
    numeric = {
        f"algo.{name}" for name in import_class(config["algo"]["_target_"], Agent).numeric(config["algo"]) - {"gamma"}
    }
    for key, value in changes.items():
        if not (key in CHANGEABLE or key.startswith("algo.schedule.") or (key in numeric and value is not None)):
            raise ConfigError(
                f"{key} cannot change in a run that has begun: it is {before.get(key)}. Start a new run for that."
            )
    return new, changes


def build_agent(config: dict[str, Any], spaces: Spaces) -> Agent:
    settings = {key: value for key, value in config["algo"].items() if key not in ("_target_", "name")}
    algorithm = import_class(config["algo"]["_target_"], Agent)
    # On the CPU and one thread, so that a seed gives the same initial weights on any device.
    with torch.random.fork_rng(devices=[]), torch_settings(threads=1, onednn=False):
        torch.default_generator.manual_seed(int(stream(config["seed"], "weights").generate_state(1)[0]))
        agent: Agent = algorithm(
            spaces.observations.shape, spaces.actions.shape, stream(config["seed"], "agent"), **settings
        )
    return agent
