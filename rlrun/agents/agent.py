"""The base of every algorithm."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, get_type_hints

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.errors import ConfigError, suggest
from rlrun.experience.timestep import Arrays, Timestep
from rlrun.nn.encoder import Encoder, Moments
from rlrun.nn.random import Random
from rlrun.nn.shapes import ActionShape, Obs, ObsShape
from rlrun.nn.step import step, to_tensors

Metrics = dict[str, Tensor]


class Agent(nn.Module):
    """An algorithm's annotated attributes are its settings: the keys of its YAML file.

    One annotated as Tensor is held in a 0-d tensor, so it can follow a schedule, differ between stacked runs, and
    change without a new compilation. The others are plain values that fix the agent's structure.
    """

    hidden: list[int]
    gamma: Tensor
    n_envs: int
    normalize_obs: bool
    schedule: dict[str, Any]

    # Runs can be stacked if they call their tensor steps in an order that their data does not affect.
    stackable: ClassVar[bool] = True

    def __init__(self, obs: ObsShape, actions: ActionShape, seed: np.random.SeedSequence, **settings: Any) -> None:
        super().__init__()
        self.obs, self.actions, self.settings = obs, actions, settings
        self._adopt(settings)
        self.random = Random(seed)
        self.normalizer = Moments(obs.features) if self.normalize_obs and obs.features else None
        self.active = [True] * self.n_envs  # the environments to step next
        self.steps = self.updates = 0
        self.metrics: Metrics = {}
        self.build()
        self.tensor_steps = {name: getattr(self, name) for name in self._step_names()}
        self.tensor_steps["explore"] = torch.no_grad()(self.explore)
        for name in self.tensor_steps:
            setattr(self, name, self.eager(name))

    # What an algorithm defines.

    def build(self) -> None:
        """Make the networks and optimisers."""
        raise NotImplementedError

    def policy(self, obs: Obs) -> Tensor:
        """The deterministic action, for evaluation and export."""
        raise NotImplementedError

    @step
    def explore(self, obs: Obs) -> Tensor:
        """The action to take in training."""
        raise NotImplementedError

    # What the loop calls. OffPolicy and OnPolicy fill these in.

    def plan(self, steps: int) -> tuple[int, float]:
        """Get ready for a run of this length. Returns the bytes of experience and the tensor updates it will take."""
        raise NotImplementedError

    def start(self) -> None:
        """Take the memory that `plan` announced."""

    def act(self, obs: Arrays) -> np.ndarray:
        return self.explore(obs).cpu().numpy()

    def observe(self, timestep: Timestep) -> None:
        """Store what happened, and learn if it is time to."""
        raise NotImplementedError

    def begin_episode(self, env: int) -> None:
        """Forget what belongs to the last episode, such as correlated noise."""

    def abandon_episode(self, env: int) -> None:
        """The episode in progress will not be continued."""
        self.begin_episode(env)

    def follow_schedules(self, total_steps: int) -> dict[str, float]:
        """Set each scheduled setting to its value at this point of the run."""
        values = {}
        for name, plan in self.schedule.items():
            done = min(1.0, self.steps / (plan["over"] * total_steps))
            if plan["shape"] == "cosine":
                done = (1 - math.cos(math.pi * done)) / 2
            values[name] = self.settings[name] + done * (plan["to"] - self.settings[name])
            getattr(self, name).fill_(values[name])
        return values

    def snapshot(self) -> dict[str, Any]:
        """All that resuming needs beyond state_dict(). Attributes that are plain numbers are included."""
        numbers = {k: v for k, v in vars(self).items() if type(v) in (int, float, bool) and k not in self.settings}
        return {
            "numbers": numbers,
            "active": self.active,
            "random": self.random.generator.bit_generator.state,
            "metrics": {name: value.item() for name, value in self.metrics.items()},
            "scheduled": {name: float(getattr(self, name)) for name in self.schedule},
        }

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update({k: v for k, v in state["numbers"].items() if k not in self.settings})
        self.active = state["active"]
        self.random.generator.bit_generator.state = state["random"]
        self.metrics = {name: torch.tensor(value) for name, value in state["metrics"].items()}
        for name in state["scheduled"].keys() & self.schedule.keys():
            getattr(self, name).fill_(state["scheduled"][name])

    # Helpers.

    def new_encoder(self) -> Encoder:
        return Encoder(self.obs, self.normalizer)

    def tensors(self, arrays: Any) -> Any:
        return to_tensors(arrays, self.random.device)

    def eager(self, name: str) -> Callable[..., Any]:
        return lambda *arrays: self.tensor_steps[name](*self.tensors(arrays))

    def state_tensors(self) -> list[Tensor]:
        return [*self.parameters(), *self.buffers()]

    def move_to(self, device: torch.device) -> None:
        # Unlike Module.to, this keeps each buffer's identity, on which optimisers and targets rely.
        for tensor in self.state_tensors():
            tensor.data = tensor.data.to(device)
        self.random.device = device

    @classmethod
    @cache
    def setting_types(cls) -> dict[str, Any]:
        inherited = get_type_hints(nn.Module)
        return {k: hint for k, hint in get_type_hints(cls).items() if k not in inherited and k != "stackable"}

    @classmethod
    def numeric(cls, settings: dict[str, Any]) -> set[str]:
        """Those of `settings` that are held in tensors."""
        types = cls.setting_types()
        return {
            k
            for k, v in settings.items()
            if types.get(k) is Tensor or (types.get(k) == Tensor | None and v is not None)
        }

    def _adopt(self, settings: dict[str, Any]) -> None:
        types, numeric, algorithm = self.setting_types(), self.numeric(settings), type(self).__name__
        for name in sorted(types.keys() - settings.keys()):
            raise ConfigError(f"{algorithm} needs algo.{name}. Add it to the algorithm's YAML file.")
        for name, value in settings.items():
            if name not in types:
                raise ConfigError(f"algo.{name} is not a setting of {algorithm}.{suggest(name, types)}")
            if name in numeric:
                if not isinstance(value, int | float):
                    raise ConfigError(f"algo.{name}={value} must be a number.")
                self.register_buffer(name, torch.tensor(float(value)), persistent=False)
            else:
                setattr(self, name, value)
        can_follow = sorted(numeric - {"gamma"})
        for name in sorted(self.schedule.keys() - set(can_follow)):
            raise ConfigError(f"algo.schedule.{name}: only these can follow a schedule: {', '.join(can_follow)}.")

    def _step_names(self) -> list[str]:
        """A method that overrides a tensor step is one too."""
        return [name for cls in type(self).__mro__ for name, item in vars(cls).items() if hasattr(item, "is_step")]
