"""Learning from a replay buffer."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np

from rlrun.agents.agent import Agent, Metrics, Workload
from rlrun.agents.settings import Key
from rlrun.config.rules import BatchSize, Count, number, part, whole
from rlrun.errors import ConfigError
from rlrun.experience.replay import Replay
from rlrun.experience.timestep import Arrays, Timestep, Transitions
from rlrun.nn.step import step
from rlrun.system.imports import make_part

NORMALIZER_BATCH = 100  # observations gathered per update of their statistics


class OffPolicy(Agent):
    """Acts at random during the warm-up, then calls `learn` on `updates_per_step` batches per environment step."""

    batch_size: BatchSize
    buffer_size: Count
    warmup_steps: Annotated[int, whole(0)]
    n_step: Annotated[int, whole(1, 1000)]
    updates_per_step: Annotated[float, number(0, 1000, above=True)]
    replay_class: Annotated[Any, part, Key("replay")] = "uniform"

    @step
    def update(self, batch: Transitions) -> Metrics:
        raise NotImplementedError

    def learn(self, batch: Transitions) -> Metrics:
        """One update. Counters and loops around the tensor steps go here."""
        return self.update(batch)

    def require_bounds(self) -> None:
        if not self.actions.bounded:
            raise ConfigError(
                f"{type(self).__name__} squashes actions into their bounds, and this environment's are not finite. "
                "Give its action space finite bounds, or use algo=ppo, which needs none."
            )

    def plan(self, steps: int) -> tuple[int, float]:
        make = (
            Replay if self.replay_class == "uniform" else partial(make_part, "algo.replay", self.replay_class, Replay)
        )
        self.replay: Replay = make(
            self.obs,
            self.actions.size,
            size=self.buffer_size,
            steps=steps,
            n_envs=self.n_envs,
            n_step=self.n_step,
            gamma=self.settings["gamma"],
        )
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
        return np.concatenate(parts, 1, dtype=np.float32)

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

    def abandon_episode(self, env: int) -> None:
        self.replay.end_episode(env)
        super().abandon_episode(env)

    def snapshot(self) -> dict[str, Any]:
        return {**super().snapshot(), "replay": self.replay.snapshot()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.replay.restore(state["replay"])
