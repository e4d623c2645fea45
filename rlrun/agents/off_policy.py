"""Learning from a replay buffer."""

from typing import Any

import numpy as np

from rlrun.agents.agent import Agent, Metrics
from rlrun.errors import ConfigError
from rlrun.experience.replay import Replay
from rlrun.experience.timestep import Arrays, Timestep, Transitions
from rlrun.nn.step import step

NORMALIZER_BATCH = 100  # observations gathered per update of their statistics


class OffPolicy(Agent):
    """Acts at random during the warm-up, then calls `learn` on `updates_per_step` batches per environment step."""

    batch_size: int
    buffer_size: int
    warmup_steps: int
    n_step: int
    updates_per_step: float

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
        self.replay = Replay(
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

    def start(self) -> None:
        self.replay.allocate()

    def act(self, obs: Arrays) -> np.ndarray:
        if self.steps >= self.warmup_steps:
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
        if self.steps < self.n_step * self.n_envs:
            return  # no n-step window need be complete yet
        while self.updates < int((self.steps - self.warmup_steps) * self.updates_per_step):
            self.updates += 1
            self.metrics.update(self.learn(self.replay.sample(self.batch_size, self.random.generator)))

    def abandon_episode(self, env: int) -> None:
        self.replay.end_episode(env)
        super().abandon_episode(env)

    def snapshot(self) -> dict[str, Any]:
        return {**super().snapshot(), "replay": self.replay.snapshot(), "unseen": self.unseen}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.replay.restore(state["replay"])
        self.unseen = state["unseen"]
