"""Asynchronous advantage actor-critic (Mnih et al. 2016), with its workers taking turns so that a run repeats."""

import numpy as np
import torch
from torch import Tensor

from rlrun.agents import ActorCritic, Metrics, Samples, inference_step, step
from rlrun.agents.on_policy import standardized
from rlrun.agents.settings import Rate
from rlrun.config.rules import Flag
from rlrun.nn.copies import Copies
from rlrun.nn.policies import Distribution
from rlrun.nn.shapes import Obs
from rlrun.nn.step import map_leaves


class A3C(ActorCritic):
    """Each environment is a worker's, which acts and works out gradients with a copy of the weights."""

    actor_lr: Rate
    entropy_bonus: Rate
    normalize_advantages: Flag

    def build(self) -> None:
        super().build()
        self.actor_optimizer = self.new_optimizer(self.actor, lr=self.actor_lr)
        self.actors, self.critics = Copies(self.actor, self.n_envs), Copies(self.critic, self.n_envs)

    def plan(self, steps: int) -> tuple[int, float]:
        memory, rollouts = super().plan(steps)
        return memory, rollouts * self.n_envs

    def behaviour(self, obs: Obs) -> Distribution:
        """Of each row's own worker."""
        z, *log_std = self.actors.each(obs, lambda pi: (pi.z, *(x.expand_as(mean) for mean, x in pi.gaussians)))
        return Distribution(self.actions, z.flatten(0, 1), log_std[0].flatten(0, 1) if log_std else None)

    @inference_step
    def explore(self, obs: Obs) -> Tensor:
        return self.behaviour(obs).sample(self.random)

    @inference_step
    def assess(self, obs: Obs, action: Tensor, next_obs: Obs) -> Tensor:
        values = [self.critics.each(rows).flatten() for rows in (obs, next_obs)]
        return torch.stack([*values, self.behaviour(obs).log_prob(action)])

    def improve(self, samples: Samples) -> Metrics:
        advantage = (
            standardized(torch.from_numpy(samples.advantage)).numpy()
            if self.normalize_advantages
            else samples.advantage
        )
        shares = map_leaves(lambda x: x.reshape(self.n_envs, -1, *x.shape[1:]), samples._replace(advantage=advantage))
        for i in range(self.n_envs):
            metrics = self.update(np.array([i]), map_leaves(lambda x, i=i: x[i], shares))  # type: ignore[misc]
        return metrics

    @step
    def update(self, worker: Tensor, samples: Samples) -> Metrics:
        """A gradient at the worker's weights changes the shared ones, which all other workers have moved meanwhile."""
        pi = self.actors(worker, samples.obs)
        entropy = pi.entropy().mean()
        actor_loss = -(samples.advantage * pi.log_prob(samples.action)).mean() - self.entropy_bonus * entropy
        self.actor_optimizer.minimize(actor_loss)

        self.critic.returns.update(samples.target)
        error = (samples.target - self.critics(worker, samples.obs)) / self.critic.returns.magnitude()
        critic_loss = error.square().mean()
        self.critic_optimizer.minimize(critic_loss)

        self.actors.fetch(worker)
        self.critics.fetch(worker)
        return {"loss/actor": actor_loss, "loss/critic": critic_loss, "train/entropy": entropy}
