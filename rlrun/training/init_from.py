"""Starts a run from another's networks and observation statistics."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlrun.agents import Agent
from rlrun.config.keys import key_of
from rlrun.config.overrides import chosen_settings
from rlrun.config.schema import Config, check
from rlrun.envs.spaces import Spaces
from rlrun.errors import ConfigError
from rlrun.experience.noise import Noise
from rlrun.nn.copies import Copies
from rlrun.nn.optim import Optimizer, Target
from rlrun.runs import checkpoint
from rlrun.runs.folder import shown
from rlrun.training.build import algorithm_of

# The settings without which its weights would not fit, or would mean something else.
SHAPES = "hidden actor_hidden critic_hidden activation layer_norm actor_net critic_net encoder normalize_obs obs_floor"
SHAPES += " actor_layer_norm atoms"


def with_its_shapes(config: Config, overrides: Sequence[str]) -> Config:
    if not config.init_from:
        return config
    source = check(_load(config)["config"])
    typed = {
        ".".join(key.split(".")[:2])
        for key in (*map(key_of, overrides), *chosen_settings(config, algorithm_of(config).__mro__))
    }
    taken = {"init_from": str(Path(config.init_from).expanduser().absolute())}
    pairs = [(f"algo.{name}", config.algo.settings, source.algo.settings) for name in SHAPES.split()]
    for key, own, theirs in [*pairs, ("env.frame_stack", config.env.plain(), source.env.plain())]:
        name = key.partition(".")[2]
        if name in own and name in theirs and own[name] != theirs[name] and key not in typed:
            taken[key] = theirs[name]
    return config.changed(taken)


def take_over(agent: Agent, config: Config, spaces: Spaces) -> str:
    """Returns a line that says what it took."""
    saved, where = _load(config), f"init_from={shown(Path(config.init_from or ''))}"
    source = check(saved["config"])
    if misfit := Spaces(saved["spaces"]).misfit(spaces):
        raise ConfigError(f"{where} was trained on {source.env.id}, and does not fit {config.env.id}: {misfit}.")
    differing = [f"algo.{x}" for x in SHAPES.split() if source.algo.settings.get(x) != config.algo.settings.get(x)]
    theirs = saved["weights"]
    taken, fresh = list[str](), list[str]()
    for name, network in agent.named_children():
        own = network.state_dict()
        if own and not isinstance(network, Optimizer | Target | Copies | Noise):
            stored = {key.removeprefix(f"{name}."): x for key, x in theirs.items() if key.startswith(f"{name}.")}
            if fits := _shapes(own) == _shapes(stored):
                network.load_state_dict(stored)
            (taken if fits else fresh).append(name)
    changed_meaning = {"algo.activation", "algo.normalize_obs"} & set(differing)
    if changed_meaning or "actor" in fresh or "encoder" in fresh or (fresh and "actor" not in taken):
        hint = f"Leave out {', '.join(differing)}" if differing else f"Use algo={source.algo.name}"
        raise ConfigError(f"{where}: its networks do not fit this run's. {hint}.")
    for target in agent.modules():
        if isinstance(target, Target | Copies):
            target.restart()
    agent.pretrained = True
    return (
        f"From {where.partition('=')[2]}, step {saved['steps']:,}: {', '.join(taken)}"
        + f". Starting afresh: {', '.join(fresh)}" * bool(fresh)
    )


def _shapes(state: dict[str, Any]) -> dict[str, Any]:
    return {key: x.shape for key, x in state.items()}


def _load(config: Config) -> dict[str, Any]:
    try:
        return checkpoint.load(checkpoint.path_in(Path(config.init_from or "").expanduser()), lazily=True)
    except ConfigError as error:
        raise ConfigError(f"init_from: {error}") from None
