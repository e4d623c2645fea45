"""Deep Q-network (Mnih et al. 2015), with double Q-learning (van Hasselt et al. 2016) as an option."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlrun.agents import Metrics, OffPolicy, evaluating, inference_step, step
from rlrun.agents.settings import Rate, Share
from rlrun.config.rules import Count, Flag
from rlrun.errors import ConfigError
from rlrun.experience.timestep import Transitions
from rlrun.nn.optim import Target
from rlrun.nn.policies import masked, one_hot_argmax
from rlrun.nn.shapes import Obs


class DQN(OffPolicy):
    critic_lr: Rate
    epsilon: Share
    target_every: Count
    clip_errors: Flag
    double_q: Flag

    honours_masks = True

    def build(self) -> None:
        if self.actions.continuous or len(self.actions.choices) != 1:
            raise ConfigError("DQN needs a single Discrete action, which this environment does not have. Use algo=ppo.")
        encoder = self.new_encoder()
        self.critic = nn.Sequential(encoder, self.new_critic_net(encoder.size, self.actions.size))
        self.critic_target = Target(self.critic)
        self.critic_optimizer = self.new_optimizer(self.critic, lr=self.critic_lr)

    def policy(self, obs: Obs) -> Tensor:
        return one_hot_argmax(masked(self.critic(obs), obs))

    def action_value(self, obs: Obs, action: Tensor) -> Tensor:
        return (self.critic(obs) * one_hot_argmax(action)).sum(-1)  # with a one-hot action, this picks out Q(s, a)

    @inference_step
    def explore(self, obs: Obs) -> Tensor:
        q = self.critic(obs)
        at_random = self.random.uniform(self.n_envs, 1) < self.epsilon
        return one_hot_argmax(masked(torch.where(at_random, self.random.uniform(*q.shape), q), obs))

    def learn(self, batch: Transitions) -> Metrics:
        metrics = self.update(batch)
        if self.updates % self.target_every == 0:
            self.critic_target.track(self.critic, 1.0)
        return metrics

    @step
    def update(self, batch: Transitions) -> Metrics:
        with torch.no_grad(), evaluating(self):
            next_q = self.critic_target(batch.next_obs)
            next_action = (
                self.policy(batch.next_obs) if self.double_q else one_hot_argmax(masked(next_q, batch.next_obs))
            )
            y = batch.reward + batch.discount * (next_q * next_action).sum(-1)

        q = self.action_value(batch.obs, batch.action)
        error = F.huber_loss(q, y, reduction="none") if self.clip_errors else (y - q).square()
        critic_loss = self.mean_loss(error, batch, y - q)
        self.critic_optimizer.minimize(critic_loss)
        return {"loss/critic": critic_loss, "train/q": q.mean()}
