"""Neural fitted Q iteration with continuous actions (Hafner and Riedmiller 2011)."""

import numpy as np
import torch
from torch import Tensor

from rlrun.agents import Metrics, OffPolicy, evaluating, inference_step
from rlrun.agents.settings import Rate
from rlrun.config.rules import Count, Flag
from rlrun.errors import ConfigError
from rlrun.experience.timestep import Timestep, Transitions
from rlrun.nn.networks import QNetwork, reinitialize
from rlrun.nn.policies import DeterministicActor
from rlrun.nn.shapes import Obs


class NFQCA(OffPolicy):
    actor_lr: Rate
    critic_lr: Rate
    critic_epochs: Count
    actor_epochs: Count
    restart_critic: Flag
    noise_sigma: Rate
    pre_tanh_penalty: Rate

    stackable = False  # episodes end at different times in each run
    overlaps = False

    def build(self) -> None:
        self.require_bounds()
        if self.replay_class != "uniform":
            raise ConfigError("NFQCA fits all transitions at once, so algo.replay must be uniform.")
        self.encoder = self.new_encoder()
        self.actor = DeterministicActor(self.encoder.size, self.actions, self.new_actor_net)
        self.critic = QNetwork(self.encoder.size, self.actions.size, self.new_critic_net)
        self.actor_optimizer = self.new_optimizer(self.actor, lr=self.actor_lr)
        self.critic_optimizer = self.new_optimizer(self.critic, self.encoder, lr=self.critic_lr)
        self.ended = 0  # episodes since the last fit

    def plan(self, steps: int) -> tuple[int, float]:
        return super().plan(steps)[0], 0  # the set grows, so there is no fixed shape to compile

    def idle_settings(self) -> dict[str, str]:
        return super().idle_settings() | dict.fromkeys(
            ["batch_size", "updates_per_step"], "each fit takes all transitions"
        )

    def policy(self, obs: Obs) -> Tensor:
        return self.actor(self.encoder(obs))

    def action_value(self, obs: Obs, action: Tensor) -> Tensor:
        return self.critic(self.encoder(obs), action)

    @inference_step
    def explore(self, obs: Obs) -> Tensor:
        noise = self.noise_sigma * self.random.normal(self.n_envs, self.actions.continuous)
        return self.actor.noisy(self.encoder(obs), noise, self.random)

    def observe(self, timestep: Timestep) -> None:
        super().observe(timestep)
        self.ended += sum(timestep.done)

    def learn_if_due(self) -> None:
        if self.ended >= self.n_envs and self.steps >= self.warmup_steps:
            self.ended, self.updates = 0, self.updates + 1
            self.metrics = self.learn(self.tensors(self.replay.rows(np.arange(len(self.replay)))))

    def learn(self, batch: Transitions) -> Metrics:
        """One iteration, on every transition so far. Fixed targets take the place of target networks."""
        with torch.no_grad(), evaluating(self):
            y = batch.reward + batch.discount * self.state_value(batch.next_obs)

        if self.restart_critic:
            reinitialize(self.critic, int(self.random.generator.integers(2**62)))
        self.critic_optimizer.forget()
        for _ in range(self.critic_epochs):
            q = self.action_value(batch.obs, batch.action)
            critic_loss = (y - q).square().mean()
            self.critic_optimizer.minimize(critic_loss)

        with torch.no_grad(), evaluating(self):
            s = self.encoder(batch.obs)
        self.actor_optimizer.forget()
        for _ in range(self.actor_epochs):
            z = self.actor.net(s)
            with evaluating(self.critic):
                actor_loss = -self.critic(s, self.actor.squash(z)).mean() + self.pre_tanh_penalty * z.square().mean()
            self.actor_optimizer.minimize(actor_loss)
        return {"loss/critic": critic_loss.detach(), "loss/actor": actor_loss.detach(), "train/q": q.detach().mean()}
