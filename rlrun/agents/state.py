"""An agent as plain data: its tensors, its numeric settings, and whatever else a user's code keeps in it."""

from typing import Any

from torch import nn

from rlrun.agents.agent import Agent
from rlrun.errors import ConfigError
from rlrun.experience.replay import Replay
from rlrun.experience.rollout import Rollout
from rlrun.nn.modes import is_custom
from rlrun.nn.optim import Optimizer
from rlrun.nn.step import to_arrays
from rlrun.system import attributes

MODULE = frozenset(vars(nn.Module())) - {"training"}  # torch's own bookkeeping


def agent_state(agent: Agent, learner: bool = True) -> dict[str, Any]:
    """Without the `learner`, it lacks the optimisers' state, which a policy does not need."""
    dropped = () if learner else _optimizers(agent)
    weights = {name: tensor for name, tensor in agent.state_dict().items() if not name.startswith(dropped)}
    values = {
        "attributes": {name: found.saved for name, found in _captures(agent).items() if found.saved},
        "settings": {name: float(getattr(agent, name)) for name in sorted(agent.numeric)},
        "frozen": [name for name, weight in agent.named_parameters() if not weight.requires_grad],
    }
    return {"weights": weights, "values": values}


def require_fit(agent: Agent, given: dict[str, Any], dropped: tuple[str, ...] = ()) -> None:
    own = agent.state_dict()
    for name in own | given:
        now, then = (list(side[name].shape) if name in side else "absent" for side in (own, given))
        if now != then and not name.startswith(dropped):
            raise ConfigError(f"The networks no longer fit the run: {name} was {then}, and is {now}.")


def load_agent_state(agent: Agent, saved: dict[str, Any], learner: bool = True) -> None:
    dropped = () if learner else _optimizers(agent)
    require_fit(agent, saved["weights"], dropped)
    agent.load_state_dict(
        {name: x for name, x in saved["weights"].items() if not name.startswith(dropped)}, strict=False
    )
    values = to_arrays(saved["values"])
    for name, layer in agent.named_modules():
        attributes.restore(layer, values["attributes"].get(name, {}))
    for name in agent.numeric & values["settings"].keys():
        setattr(agent, name, values["settings"][name])
    for name, weight in agent.named_parameters() if "frozen" in values else ():
        weight.requires_grad_(name not in values["frozen"])


def unsaved(agent: Agent) -> list[str]:
    """The attributes that resuming would lose."""
    return [f"{name}.{x}".lstrip(".") for name, found in _captures(agent).items() for x in found.missed]


def _optimizers(agent: Agent) -> tuple[str, ...]:
    return tuple(f"{name}." for name, layer in agent.named_modules() if isinstance(layer, Optimizer))


def _captures(agent: Agent) -> dict[str, attributes.Capture]:
    known = [*agent.modules(), *agent.state_tensors(), agent.random, agent.random.generator, agent.actions, agent.obs]
    known += [
        x for x in map(vars(agent).get, ("replay", "rollout")) if isinstance(x, Replay | Rollout)
    ]  # in `snapshot`
    plain = {key: x for key, x in agent.settings.items() if key not in agent.numeric and type(x) in (int, float, bool)}
    moved = {key for key, x in plain.items() if vars(agent).get(key, x) != x}  # settings that code has since changed
    found = {"": attributes.Capture(agent, agent.not_state - moved, known)}
    for name, layer in list(agent.named_modules())[1:]:
        if is_custom(layer):
            found[name] = attributes.Capture(layer, MODULE, known)
    return found
