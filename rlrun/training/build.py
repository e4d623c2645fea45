"""From a checked config to the agent, environment and callbacks that it describes. All refusals happen here."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import torch

from rlrun.agents import Agent, settings
from rlrun.agents.off_policy import REPLAYS
from rlrun.config.keys import PARTS
from rlrun.config.overrides import chosen_settings
from rlrun.config.presets import advice, fitted
from rlrun.config.rules import apply_rule, either, whole
from rlrun.config.schema import Config
from rlrun.engine.hardware import Hardware, torch_settings
from rlrun.engine.machine import Setup, resolve
from rlrun.envs.goals import has_goals
from rlrun.envs.ids import resolve_id
from rlrun.envs.make import EnvFunction, Recipe
from rlrun.envs.masks import IGNORE, PLACES
from rlrun.envs.spaces import Spaces
from rlrun.envs.trial import Findings, examine
from rlrun.errors import ConfigError, missing_extra
from rlrun.experience.hindsight import Hindsight
from rlrun.system import attributes, resources
from rlrun.system.fingerprints import fingerprints, function_fingerprint
from rlrun.system.imports import import_class, is_ours, make_part, split_part
from rlrun.system.seeds import globals_kept, number, seed_globals, stream
from rlrun.training.callback import Callback, overrides
from rlrun.training.idle import idle_notes

FROM_INSTANCE = "instance:"  # starts the entry of a callback that was given as a Python object


@dataclass
class Parts:
    config: Config
    recipe: Recipe
    found: Findings
    agent: Agent
    callbacks: list[Callback]
    setup: Setup
    memory: int  # bytes of experience
    code: dict[str, dict[str, str]]  # fingerprints of the user's: the environment's, and the rest
    chosen: dict[str, Any]  # settings that are neither as taught nor the preset's
    notes: list[str]  # for the user, at the start

    @property
    def open_to_change(self) -> bool:
        """Whether code other than rlrun's runs beside the agent's."""
        return bool(self.callbacks or not is_ours(type(self.agent)) or any(_classes_named(self.config)))


def algorithm_of(config: Config) -> Any:
    return import_class(config.algo.target, Agent)


def completed(config: Config) -> Config:
    """With the environment's full id, and the algorithm's settings checked."""
    own = {"_target_": config.algo.target, "name": config.algo.name}
    algo = own | settings.checked(algorithm_of(config), config.algo.settings)
    return config.changed({"algo": algo, "env.id": resolve_id(config.env.id)})


def build(
    config: Config,
    env_function: EnvFunction | None = None,
    instances: Sequence[Callback] = (),
    play: bool = True,
    begun: bool = False,
) -> Parts:
    """Takes none of the memory that training will. Without `play`, no step is made in a user's environment."""
    config = completed(config)
    if config.tracker and not find_spec(config.tracker):
        raise missing_extra(f"tracker={config.tracker}", config.tracker)
    recipe = Recipe(config.env, env_function)
    found = examine(recipe, config.seed, play, video=bool(config.eval.video_every))
    try:
        config = completed(fitted(config, found.kinds(), bool(found.why_alone) and not begun))
        hindsight = split_part(config.algo.settings.get("replay", ""))[0] == "her"
        if hindsight and found.why_no_hindsight:
            raise ConfigError(f"algo.replay=her does not fit env={config.env.id}: {found.why_no_hindsight}.")
        agent = build_agent(config, found.spaces)
        if (mask := found.spaces.observations.mask) and not agent.honours_masks:
            raise ConfigError(
                f"algo={config.algo.name} cannot honour the action mask of env={config.env.id}, in {PLACES[mask]}. "
                f"Use algo=ppo or algo=dqn. {IGNORE}"
            )
        if found.why_alone and agent.n_envs > 1:
            raise ConfigError(
                f"env={config.env.id} cannot run as {agent.n_envs} instances: {found.why_alone}. "
                "Use algo.n_envs=1; or if they are independent after all, env.independent=true."
            )
        with globals_kept():
            seed_globals(number(config.seed, "globals"))
            work, callbacks = agent.workload(config.steps), _callbacks(config, instances)
        notes = found.notes + found.spaces.observations.flattened_pictures()
        if work.memory > 0.9 * resources.memory():
            key = "buffer_size" if "buffer_size" in agent.settings else "rollout_steps"
            raise ConfigError(
                f"algo.{key}={agent.settings.get(key)} would take {work.memory / 1e9:,.1f} GB, and this machine has "
                f"{resources.memory() / 1e9:,.1f} GB. Lower algo.{key}.{''.join(f' {note}.' for note in notes)}"
            )
        setup = resolve(config, work, found, Hardware())
        # One instance stays here, to judge goals.
        if isinstance(vars(agent).get("replay"), Hindsight) and sum(setup.shares) == agent.n_envs:
            setup.shares = [share for share in (setup.shares[0] - 1, *setup.shares[1:]) if share]
        if has_goals(found.spaces) and found.why_no_hindsight and "replay" in vars(agent):
            notes.append(f"Hindsight replay is not used, as {found.why_no_hindsight}")
    except BaseException:
        if found.only_instance:
            found.only_instance.close()
        raise
    chosen = chosen_settings(config, type(agent).__mro__)
    notes += idle_notes(config, agent, callbacks) + advice(config) + [setup.why_cpu] * bool(setup.why_cpu)
    if found.why_alone:
        notes.append(f"One instance of the environment both trains and evaluates, as {found.why_alone}")
    own = [type(x) for x in (*agent.modules(), *callbacks, vars(agent).get("replay"))]
    code = {
        "env": fingerprints(found.classes) | function_fingerprint(env_function, found.classes),
        "algo": fingerprints(own),
    }
    return Parts(config, recipe, found, agent, callbacks, setup, work.memory, code, chosen, notes)


def build_agent(config: Config, spaces: Spaces) -> Agent:
    # On the CPU and one thread, so that a seed gives the same initial weights on any device.
    with globals_kept(), torch_settings(threads=1, onednn=False), torch.enable_grad():
        seed_globals(number(config.seed, "weights"))
        shapes = spaces.observations.shape, spaces.actions.shape
        agent: Agent = algorithm_of(config)(*shapes, stream(config.seed, "agent"), **config.algo.settings)
    return agent


def entry_for(callback: Callback) -> str:
    """How a config lists a callback that was given as an object."""
    plain = {name: x for name, x in vars(callback).items() if type(x) in attributes.SIMPLE}
    return f"{FROM_INSTANCE}{type(callback).__name__}({', '.join(f'{name}={x!r:.40}' for name, x in plain.items())})"


def _callbacks(config: Config, instances: Sequence[Callback]) -> list[Callback]:
    given = [x for x in config.callbacks if isinstance(x, str) and x.startswith(FROM_INSTANCE)]
    names = [entry.removeprefix(FROM_INSTANCE).partition("(")[0] for entry in given]
    if names != [type(callback).__name__ for callback in instances]:
        raise ConfigError(
            f"This run's callbacks from Python are [{', '.join(names)}]. "
            "Pass the same again, as in rlrun.resume(folder, callbacks=[...])."
        )
    callbacks = [make_part("callbacks", x, Callback) for x in config.callbacks if x not in given] + list(instances)
    for callback in callbacks:
        name = type(callback).__name__
        every = apply_rule(f"{name}.every", either(None, whole(0)), callback.every)
        if type(every) is not type(callback.every):
            callback.every = every  # as for 1e4
        if every is None and overrides(callback, "on_interval"):
            raise ConfigError(f"{name}.on_interval would never be called. In its class, write: every = 1000")
    return callbacks


def _classes_named(config: Config) -> list[Any]:
    names = [split_part(part)[0] for key in PARTS if (part := config.algo.settings.get(key.removeprefix("algo.")))]
    return [name for name in names if name not in REPLAYS and not name.startswith("rlrun.")]
