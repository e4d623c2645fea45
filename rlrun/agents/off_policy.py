"""Learning from a replay buffer."""

import inspect
import math
import re
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from rlrun.agents.agent import Agent, Metrics, Workload
from rlrun.agents.diagnostics import measures, spread_over
from rlrun.agents.settings import Key, declared
from rlrun.config.rules import BatchSize, Count, Flag, either, number, part, whole
from rlrun.errors import ConfigError, suggest
from rlrun.experience.prioritized import Prioritized
from rlrun.experience.replay import Replay
from rlrun.experience.timestep import Arrays, Timestep, Transitions, Weighted
from rlrun.nn.categorical import CategoricalQ
from rlrun.nn.networks import MLP, QNetwork
from rlrun.nn.step import step
from rlrun.system.imports import make_part, split_part

REPLAYS = {
    "uniform": "rlrun.experience.replay.Replay",
    "prioritized": "rlrun.experience.prioritized.Prioritized",
    "her": "rlrun.experience.hindsight.Hindsight",
}
RECENT = 5000  # transitions that diagnostics look at
NORMALIZER_BATCH = 100  # observations gathered per update of their statistics


class OffPolicy(Agent):
    """Acts at random during the warm-up, then calls `learn` on `updates_per_step` batches per environment step."""

    batch_size: BatchSize
    buffer_size: Count
    warmup_steps: Annotated[int, whole(0)]
    n_step: Annotated[int, whole(1, 1000)]
    updates_per_step: Annotated[float, number(0, 1000, above=True)]
    replay_class: Annotated[Any, part, Key("replay")] = "uniform"
    actor_layer_norm: Flag = False
    policy_delay: Count = 1
    atom_count: Annotated[int | None, either(None, whole(16, 1024)), Key("atoms")] = None

    actor_due = True  # an `update` that has an actor leaves it alone unless this is set

    @step
    def update(self, batch: Transitions) -> Metrics:
        raise NotImplementedError

    def learn(self, batch: Transitions) -> Metrics:
        """One update. Counters and loops around the tensor steps go here."""
        return self.update_critic_only(batch) if self.updates % self.policy_delay else self.update(batch)

    @step
    def update_critic_only(self, batch: Transitions) -> Metrics:
        """It goes through `update`, so what a subclass does there holds for every batch."""
        vars(self)["actor_due"] = False
        try:
            return self.update(batch)
        finally:
            del vars(self)["actor_due"]

    def mean_loss(self, losses: Tensor, batch: Transitions | Weighted, td_errors: Tensor) -> Tensor:
        """The mean over rows. Prioritised replay weighs them, and learns of their errors."""
        if not isinstance(batch, Weighted):
            return losses.mean()
        if (kept := self._buffers.get("td_errors")) is not None:
            kept.copy_(td_errors.detach().abs())
        return (batch.weight * losses).mean()

    def foresee(self) -> list[tuple[str, tuple[Any, ...]]]:
        if not len(self.replay) or type(self).learn is not OffPolicy.learn:
            return []
        batch: Any = self.replay.rows(np.arange(self.batch_size) % len(self.replay))
        if isinstance(self.replay, Prioritized):
            batch = Weighted._make([*batch, np.ones(self.batch_size, np.float32)])
        return [(name, (batch,)) for name in ("update", "update_critic_only")[: self.policy_delay]]

    def new_mlp(self, role: str, inputs: int, hidden: list[int], outputs: int) -> MLP:
        key = "layer_norm" if role == "critic" else "actor_layer_norm"
        self.consulted |= {"activation", key}
        return MLP(inputs, hidden, outputs, self.activation, getattr(self, key))

    def new_q_network(self, features: int) -> QNetwork | CategoricalQ:
        self.consulted.add("atoms")
        if self.atom_count:
            return CategoricalQ(features, self.actions.size, self.new_critic_net, self.atom_count)
        return QNetwork(features, self.actions.size, self.new_critic_net)

    def idle_settings(self) -> dict[str, str]:
        ours = {key for key in ("atoms", "actor_layer_norm") if declared(type(self))[key] == declared(OffPolicy)[key]}
        idle = dict.fromkeys(ours - self.consulted, "nothing here is built with it")
        if type(self).learn is OffPolicy.learn and not self._heeds_actor_due():
            idle["policy_delay"] = f"{type(self).__name__}.update does not read self.actor_due"
        return super().idle_settings() | idle

    def _heeds_actor_due(self) -> bool:
        for update in (vars(cls)["update"] for cls in type(self).__mro__ if "update" in vars(cls)):
            names = inspect.unwrap(update).__code__.co_names
            if (heeds := "actor_due" in names or "policy_delay" in names) or "update" not in names:
                return heeds  # otherwise it calls its base's
        return False

    def require_bounds(self) -> None:
        if not self.actions.bounded:
            raise ConfigError(
                f"{type(self).__name__} squashes actions into their bounds, and this environment's are not finite. "
                "Give its action space finite bounds, or use algo=ppo, which needs none."
            )

    def plan(self, steps: int) -> tuple[int, float]:
        name, arguments = split_part(self.replay_class)
        if name not in REPLAYS and not re.search("[.:]", name):
            raise ConfigError(
                f"algo.replay={name} must be one of {', '.join(REPLAYS)}, or module.Name.{suggest(name, REPLAYS)}"
            )
        self.replay: Replay = make_part(
            "algo.replay",
            {"_target_": REPLAYS.get(name, name), **arguments},
            Replay,
            self.obs,
            self.actions.size,
            size=self.buffer_size,
            steps=steps,
            n_envs=self.n_envs,
            n_step=self.n_step,
            gamma=self.settings["gamma"],
        )
        if isinstance(self.replay, Prioritized):
            self.register_buffer("td_errors", -torch.ones(self.batch_size), persistent=False)
        self.unseen: list[np.ndarray] = []
        return self.replay.nbytes, max(0, steps - self.warmup_steps) * self.updates_per_step

    def workload(self, steps: int) -> Workload:
        return replace(super().workload(steps), rate=self.updates_per_step)

    @property
    def overlaps(self) -> bool:
        return self.n_envs > 1

    def start(self) -> None:
        self.replay.allocate()

    def act(self, obs: Arrays) -> np.ndarray:
        if self.steps >= self.warmup_steps or self.pretrained:
            return super().act(obs)
        generator = self.random.generator
        parts = [generator.uniform(-1, 1, (self.n_envs, self.actions.continuous))]
        parts += [generator.dirichlet(np.ones(n), self.n_envs) for n in self.actions.choices]
        action = np.concatenate(parts, 1, dtype=np.float32)
        if "mask" in obs:
            action[:, self.actions.continuous :] *= obs["mask"]
        return action

    def observe(self, timestep: Timestep) -> None:
        self.replay.add(timestep)
        if self.normalizer:
            self.unseen.append(timestep.obs["vector"])
            if len(self.unseen) * self.n_envs >= NORMALIZER_BATCH:
                self.normalizer.update(self.tensors(np.concatenate(self.unseen)))
                self.unseen = []

    def learn_if_due(self) -> None:
        if self.steps < (self.n_step + self.overlaps) * self.n_envs:
            return  # no n-step window need be complete yet
        while self.updates < int((self.steps - self.warmup_steps) * self.updates_per_step):
            self.updates += 1
            self.metrics.update(self.learn(self.replay.sample(self.batch_size, self.random.generator)))
            if isinstance(self.replay, Prioritized):
                if (errors := self._buffers["td_errors"].cpu().numpy())[0] < 0:  # type: ignore[union-attr]
                    raise ConfigError(
                        f"algo.replay=prioritized needs {type(self).__name__}.update to call self.mean_loss."
                    )
                self.replay.reprioritize(np.nan_to_num(errors) if not math.isfinite(errors.sum()) else errors)

    def diagnose(self) -> None:
        if n := len(self.replay):
            recent = self.replay.rows(spread_over(max(0, n - RECENT), n, bool(self.obs.image)))
            self.diagnostics = measures(self, recent.obs)

    def abandon_episode(self, env: int) -> None:
        self.replay.end_episode(env)
        super().abandon_episode(env)

    def snapshot(self) -> dict[str, Any]:
        return {**super().snapshot(), "replay": self.replay.snapshot()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.replay.restore(state["replay"])
