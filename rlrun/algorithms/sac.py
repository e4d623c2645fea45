"""Soft actor-critic, with a learned temperature (Haarnoja et al. 2018, "Algorithms and Applications")."""

import math
from typing import Annotated

import torch
from torch import Tensor, nn

from rlrun.agents import Metrics, OffPolicy, evaluating, inference_step, step
from rlrun.agents.settings import Rate, Share
from rlrun.config.rules import number
from rlrun.errors import ConfigError
from rlrun.experience.timestep import Transitions
from rlrun.nn.networks import TwinQ
from rlrun.nn.optim import Adam, Target
from rlrun.nn.policies import SquashedGaussianActor
from rlrun.nn.shapes import Obs


class SAC(OffPolicy):
    actor_lr: Rate
    critic_lr: Rate
    tau: Share
    alpha: Annotated[float, number(0, above=True)]
    alpha_lr: Rate
    target_entropy: Annotated[Tensor, number()]

    def build(self) -> None:
        if self.actions.choices:
            raise ConfigError("SAC needs continuous actions, and this environment has discrete ones. Use algo=ppo.")
        self.require_bounds()
        self.encoder = self.new_encoder()
        self.actor = SquashedGaussianActor(self.encoder.size, self.actions.size, self.new_actor_net)
        self.critic = TwinQ(self.encoder.size, self.actions.size, self.new_critic_net)
        self.critic_target = Target(self.critic)
        self.log_alpha = nn.ParameterList([torch.tensor(math.log(self.alpha))])
        self.actor_optimizer = self.new_optimizer(self.actor, lr=self.actor_lr)
        self.critic_optimizer = self.new_optimizer(self.critic, self.encoder, lr=self.critic_lr)
        self.alpha_optimizer = Adam(self.log_alpha, lr=self.alpha_lr)

    def policy(self, obs: Obs) -> Tensor:
        return self.actor(self.encoder(obs))

    def action_value(self, obs: Obs, action: Tensor) -> Tensor:
        return self.critic(self.encoder(obs), action).amin(0)

    @inference_step
    def explore(self, obs: Obs) -> Tensor:
        return self.actor.sample(self.encoder(obs), self.random)[0]

    @step
    def update(self, batch: Transitions) -> Metrics:
        with torch.no_grad(), evaluating(self):
            alpha = self.log_alpha[0].exp()
            next_s = self.encoder(batch.next_obs)
            next_action, next_log_prob = self.actor.sample(next_s, self.random)
            next_value = self.critic_target(next_s, next_action).amin(0) - alpha * next_log_prob
            y = batch.reward + batch.discount * next_value

        s = self.encoder(batch.obs)
        q = self.critic(s, batch.action)
        critic_loss = self.mean_loss(0.5 * (y - q).square().sum(0), batch, (y - q).abs().mean(0))  # of both critics
        self.critic_optimizer.minimize(critic_loss)
        metrics = {"loss/critic": critic_loss, "train/q": q.mean()}
        if not self.actor_due:
            return metrics

        s = s.detach()  # only the critic trains the encoder
        action, log_prob = self.actor.sample(s, self.random)
        with evaluating(self.critic):
            actor_loss = (alpha * log_prob - self.critic(s, action).amin(0)).mean()
        self.actor_optimizer.minimize(actor_loss)

        entropy = -log_prob.detach().mean()
        self.alpha_optimizer.minimize(self.log_alpha[0] * (entropy - self.target_entropy * self.actions.size))

        self.critic_target.track(self.critic, self.tau)
        return metrics | {"loss/actor": actor_loss, "train/alpha": alpha, "train/entropy": entropy}
