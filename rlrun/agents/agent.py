"""The base of every algorithm."""

import inspect
import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from rlrun.agents import settings as declarations
from rlrun.agents.parts import Parts
from rlrun.agents.settings import Share
from rlrun.config.rules import schedules, whole
from rlrun.errors import ConfigError
from rlrun.experience.timestep import Arrays, Timestep
from rlrun.nn.modes import evaluating
from rlrun.nn.optim import Optimizer
from rlrun.nn.random import Random
from rlrun.nn.shapes import ActionShape, Obs, ObsShape
from rlrun.nn.step import Executor, Step, inference_step, to_tensors

Metrics = dict[str, Tensor]


@dataclass
class Clock:
    """The loop moves it, and an agent reads it."""

    steps: int = 0


@dataclass(frozen=True)
class Workload:
    """What a run will ask of the machine."""

    memory: int  # bytes of experience
    updates: float  # calls of tensor steps that learn
    rate: float  # of those per environment step, once learning has begun
    weights: int  # that are trained
    rows: int  # in an update's batch; 0 where that varies
    width: int  # of the widest layer that can round to bf16; 0 if none can
    images: bool
    n_envs: int
    overlaps: bool


class Agent(Parts):
    """An algorithm's annotated attributes are its settings: the keys of its YAML file.

    One annotated as Tensor is held in a 0-d tensor, so it can follow a schedule, differ between stacked runs, and
    change without a new compilation. The others are plain values that fix the agent's structure.
    """

    gamma: Share
    n_envs: Annotated[int, whole(1, 4096)]
    schedule: Annotated[dict[str, Any], schedules]

    # Runs can be stacked if they call their tensor steps in an order that their data does not affect.
    stackable: ClassVar[bool] = True
    honours_masks: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        """A method that overrides a tensor step is one too."""
        for base in cls.__mro__[1:]:
            for name, inherited in vars(base).items():
                if isinstance(inherited, Step) and callable(own := inspect.getattr_static(cls, name)):
                    setattr(cls, name, Step(own.method if isinstance(own, Step) else own, inherited.learns))

    def __init__(self, obs: ObsShape, actions: ActionShape, seed: np.random.SeedSequence, **settings: Any) -> None:
        super().__init__()
        self.actions, self.settings, self.random = actions, settings, Random(seed)
        self.clock, self.executor = Clock(), Executor()
        self.updates, self.pretrained = 0, False
        self.metrics: Metrics = {}
        self.diagnostics: dict[str, float] = {}  # measures that cost too much to take at every update
        declared, self.numeric = declarations.declared(type(self)), declarations.numeric(type(self), settings)
        for key, value in settings.items():
            if key in self.numeric:
                self._buffers[key] = vars(self)[key] = torch.tensor(float(value))
                self._non_persistent_buffers_set.add(key)
            else:
                vars(self)[declared[key].attribute] = value
        try:
            self.active = [True] * self.n_envs  # the environments to step next
            self.prepare_parts(obs)
            # Any other attribute is saved with the run.
            self.not_state = {"not_state", *vars(self)}
            self.not_state -= {"updates", "active", "pretrained", "diagnostics"}
            self.build()
        except AttributeError as error:
            self._require_settings(str(error))
            raise
        self._require_settings()
        self.freeze_layers()

    # What an algorithm defines.

    def build(self) -> None:
        """Make the networks and optimisers."""
        raise NotImplementedError

    def policy(self, obs: Obs) -> Tensor:
        """The deterministic action, for evaluation and export."""
        raise NotImplementedError

    @inference_step
    def explore(self, obs: Obs) -> Tensor:
        """The action to take in training."""
        raise NotImplementedError

    def action_value(self, obs: Obs, action: Tensor) -> Tensor:
        """Q(s, a), of shape [batch]."""
        raise NotImplementedError

    def state_value(self, obs: Obs) -> Tensor:
        """V(s); by default, Q of the policy's action."""
        return self.action_value(obs, self.policy(obs))

    def idle_settings(self) -> dict[str, str]:
        """Those that have no effect on this run, each with the reason."""
        idle = self.unused_parts()
        if not self.obs.features:
            idle["normalize_obs"] = "images are not normalised"
        if not self.normalizer:
            idle["obs_floor"] = "observations are not normalised"
        return idle

    # What the loop calls. OffPolicy and OnPolicy fill these in.

    def plan(self, steps: int) -> tuple[int, float]:
        """Get ready for a run of this length. Returns the bytes of experience and the tensor updates it will take."""
        raise NotImplementedError

    def workload(self, steps: int) -> Workload:
        memory, updates = self.plan(steps)
        weights = sum(p.numel() for p in self.parameters() if p.requires_grad)
        width = max((layer.width for layer in self.roundable_layers()), default=0)
        rows, images = getattr(self, "batch_size", 0), bool(self.obs.image)
        return Workload(memory, updates, updates / steps, weights, rows, width, images, self.n_envs, self.overlaps)

    @property
    def overlaps(self) -> bool:
        """Whether it learns while the environments step, from what came before that step."""
        return False

    def foresee(self) -> list[tuple[str, tuple[Any, ...]]]:
        """Tensor steps that it will soon call, by name and with sample arguments, to compile side by side."""
        return []

    def start(self) -> None:
        """Take the memory that `plan` announced."""

    def act(self, obs: Arrays) -> np.ndarray:
        return self.explore(obs).cpu().numpy()

    def observe(self, timestep: Timestep) -> None:
        """Store what happened."""
        raise NotImplementedError

    def learn_if_due(self) -> None:
        raise NotImplementedError

    def diagnose(self) -> None:
        """Renew `diagnostics`, now or at the next update, and change nothing else."""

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
            start = self.settings[name]
            values[name] = start + done * (declarations.end_of(plan, start) - start)
            setattr(self, name, values[name])
        return values

    def snapshot(self) -> dict[str, Any]:
        """All that resuming needs beyond tensors and attributes, which agents/state.py saves."""
        return {"random": self.random.generator.bit_generator.state, "metrics": self.metric_values()}

    def restore(self, state: dict[str, Any]) -> None:
        self.random.generator.bit_generator.state = state["random"]
        self.metrics = {name: torch.tensor(value) for name, value in state["metrics"].items()}

    # Helpers.

    @property
    def steps(self) -> int:
        return self.clock.steps

    def decide(self, obs: Arrays) -> np.ndarray:
        """`policy`, from arrays to an array."""
        with torch.no_grad(), evaluating(self):
            return self.policy(self.tensors(obs)).cpu().numpy()

    def draw(self, obs: Arrays) -> np.ndarray:
        """`explore`, for any number of rows: it takes `n_envs` at a time."""
        rows = len(next(iter(obs.values())))
        groups = [np.arange(start, start + self.n_envs) % rows for start in range(0, rows, self.n_envs)]
        drawn = [self.explore({key: x[group] for key, x in obs.items()}).cpu().numpy().copy() for group in groups]
        return np.concatenate(drawn)[:rows]

    def metric_values(self) -> dict[str, float]:
        values = {name: x.item() if isinstance(x, Tensor) else float(x) for name, x in self.metrics.items()}
        for name, optimizer in self._modules.items():
            # An overflow here need not be one in the weights.
            if isinstance(optimizer, Optimizer) and 0 <= (norm := optimizer.norm.item()) < math.inf:
                values[f"grad_norm/{name.removesuffix('_optimizer')}"] = norm
        return values

    def tensors(self, arrays: Any) -> Any:
        return to_tensors(arrays, self.random.device)

    def state_tensors(self) -> list[Tensor]:
        return [*self.parameters(), *self.buffers()]

    def roundable_layers(self) -> list[Any]:
        """Those that follow `precision`, which they say by having a `bf16` flag and a `width`."""
        return [layer for layer in self.modules() if hasattr(layer, "bf16") and hasattr(layer, "width")]

    def move_to(self, device: torch.device) -> None:
        # Unlike Module.to, this keeps each buffer's identity, on which optimisers and targets rely.
        for tensor in self.state_tensors():
            tensor.data = tensor.data.to(device)
        self.random.device = device

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("numeric", ()):
            vars(self)[name].fill_(value)  # in place, where optimisers and compiled steps read it
        elif name in ("updates", "active"):
            vars(self)[name] = value  # set all the time, and Module is slow to
        else:
            super().__setattr__(name, value)

    def _require_settings(self, only_in: str | None = None) -> None:
        """An annotated attribute that neither the config nor `build` gave is a missing setting."""
        for key, setting in declarations.declared(type(self)).items():
            wanted = only_in is None or f"'{setting.attribute}'" in only_in
            if wanted and setting.plain and not hasattr(self, setting.attribute):
                raise ConfigError(f"{type(self).__name__} needs algo.{key}. Add it to the algorithm's YAML file.")
