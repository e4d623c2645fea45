"""REINFORCE (Williams 1992)."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from rlrun.agents import Metrics, OnPolicy, evaluating, step
from rlrun.agents.diagnostics import explained_variance
from rlrun.agents.on_policy import Critic, standardized
from rlrun.agents.settings import Rate
from rlrun.config.rules import BatchSize, Count, Flag, one_of
from rlrun.experience.returns import discounted_returns
from rlrun.experience.timestep import Timestep, Trajectories
from rlrun.nn.shapes import Obs
from rlrun.nn.step import map_leaves


class Reinforce(OnPolicy):
    actor_lr: Rate
    critic_lr: Rate
    weight: Annotated[str, one_of("return", "advantage", "q")]
    update: Annotated[str, one_of("online", "batch", "minibatch")]
    episodes: Count
    batch_size: BatchSize
    normalize_weights: Flag
    entropy_bonus: Rate
    critic_steps: Count = 1

    stackable = False  # episodes end, and so updates come, at different times in each run

    def build(self) -> None:
        super().build()
        self.actor_optimizer = self.new_optimizer(self.actor, lr=self.actor_lr)
        if self.weight != "return":
            self.critic = Critic(self, self.actions.size if self.weight == "q" else 0)
            self.critic_optimizer = self.new_optimizer(self.critic, lr=self.critic_lr)
        self.started = self.n_envs

    def plan(self, steps: int) -> tuple[int, float]:
        return 0, steps if self.update == "online" else 0

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if self.update == "online":
            idle["normalize_weights"] = "an online step has a single weight"
        if self.update != "minibatch":
            idle["batch_size"] = f"algo.update is {self.update}"
        if self.weight == "return":
            idle["critic_lr"] = idle["critic_steps"] = "algo.weight=return has no critic"
        if self.episodes < self.n_envs:
            idle["episodes"] = f"each of the {self.n_envs} environments plays one"
        return idle

    def action_value(self, obs: Obs, action: Tensor) -> Tensor:
        return self.critic(obs, action) if self.weight == "q" else super().action_value(obs, action)

    def state_value(self, obs: Obs) -> Tensor:
        return self.critic(obs) if self.weight == "advantage" else super().state_value(obs)

    def ready(self, timestep: Timestep) -> bool:
        """Play whole episodes, all with one policy: once enough have begun, a finished environment waits."""
        if True not in timestep.done:
            return False
        self.active = self.active.copy()
        for env in np.flatnonzero(timestep.done):
            self.active[env] = self.started < self.episodes
            self.started += 1
        if True in self.active:
            return False
        self.active, self.started = [True] * self.n_envs, self.n_envs
        return True

    def learn(self, data: Trajectories) -> Metrics:
        batch = data.obs, data.action, discounted_returns(data.reward, data.last, float(self.gamma))
        if self.curious and self.weight != "return":
            with torch.no_grad(), evaluating(self):
                obs, action, returns = self.tensors(map_leaves(lambda x: x[:: len(x) // 256 + 1], batch))
                self.diagnostics |= explained_variance(
                    self.critic(obs, action if self.weight == "q" else None), returns
                )
        if self.update == "online":
            for t in reversed(range(len(data.reward))):
                metrics = self.ascend_one(*map_leaves(lambda x, t=t: x[t : t + 1], batch))  # type: ignore[misc]
            return metrics
        batches: Iterable[tuple[object, ...]] = [batch]
        if self.update == "minibatch":
            batches = self.minibatches(batch, self.batch_size, keep_rest=True)
        return [self.ascend(*self.tensors(rows)) for rows in batches][-1]

    def ascend(self, obs: Obs, action: Tensor, returns: Tensor) -> Metrics:
        """One step up the mean of weight * log pi(a | s)."""
        with torch.no_grad(), evaluating(self):
            if self.weight == "return":
                weight = returns
            elif self.weight == "advantage":
                weight = returns - self.critic(obs)
            else:
                weight = self.critic(obs, action)
            if self.normalize_weights:
                weight = standardized(weight)

        mode = evaluating(self) if len(returns) == 1 else nullcontext()  # one row has no batch statistics
        with mode:
            pi = self.actor(obs)
        entropy = pi.entropy().mean()
        actor_loss = -(weight * pi.log_prob(action)).mean() - self.entropy_bonus * entropy
        self.actor_optimizer.minimize(actor_loss)
        metrics = {"loss/actor": actor_loss, "train/entropy": entropy}

        for _ in range(self.critic_steps if self.weight != "return" else 0):
            with mode:
                metrics["loss/critic"] = self.critic.loss(returns, obs, action if self.weight == "q" else None)
            self.critic_optimizer.minimize(metrics["loss/critic"])
        return metrics

    @step
    def ascend_one(self, obs: Obs, action: Tensor, returns: Tensor) -> Metrics:
        """A single time step has a fixed shape, so this form can be compiled."""
        return self.ascend(obs, action, returns)
