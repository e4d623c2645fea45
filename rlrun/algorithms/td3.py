"""Twin delayed DDPG (Fujimoto et al. 2018)."""

import torch
from torch import Tensor

from rlrun.agents import Metrics, OffPolicy, evaluating, inference_step, step
from rlrun.agents.settings import OptionalRate, Rate, Share
from rlrun.experience.noise import smoothed
from rlrun.experience.timestep import Transitions
from rlrun.nn.networks import TwinQ
from rlrun.nn.optim import Target
from rlrun.nn.policies import DeterministicActor
from rlrun.nn.shapes import Obs


class TD3(OffPolicy):
    actor_lr: Rate
    critic_lr: Rate
    tau: Share
    noise_sigma: Rate
    target_noise: OptionalRate
    target_noise_clip: Rate
    pre_tanh_penalty: Rate

    def build(self) -> None:
        self.require_bounds()
        self.encoder = self.new_encoder()
        self.actor = DeterministicActor(self.encoder.size, self.actions, self.new_actor_net)
        self.critic = TwinQ(self.encoder.size, self.actions.size, self.new_critic_net)
        self.actor_target, self.critic_target = Target(self.actor), Target(self.critic)
        self.actor_optimizer = self.new_optimizer(self.actor, lr=self.actor_lr)
        self.critic_optimizer = self.new_optimizer(self.critic, self.encoder, lr=self.critic_lr)

    def idle_settings(self) -> dict[str, str]:
        idle = {} if self.actions.continuous else {"noise_sigma": "the actions are discrete"}
        if self.target_noise is None:
            idle["target_noise_clip"] = "algo.target_noise is null"
        return super().idle_settings() | idle

    def policy(self, obs: Obs) -> Tensor:
        return self.actor(self.encoder(obs))

    def action_value(self, obs: Obs, action: Tensor) -> Tensor:
        return self.critic(self.encoder(obs), action).amin(0)

    @inference_step
    def explore(self, obs: Obs) -> Tensor:
        noise = self.noise_sigma * self.random.normal(self.n_envs, self.actions.continuous)
        return self.actor.noisy(self.encoder(obs), noise, self.random)

    def learn(self, batch: Transitions) -> Metrics:
        metrics = self.update(batch)
        if self.updates % self.policy_delay == 0:
            metrics |= self.update_actor(batch.obs)
        return metrics

    @step
    def update(self, batch: Transitions) -> Metrics:
        with torch.no_grad(), evaluating(self):
            next_s = self.encoder(batch.next_obs)
            next_action = self.actor_target(next_s)
            next_action = smoothed(next_action, self.target_noise, self.target_noise_clip, self.random, self.actions)
            y = batch.reward + batch.discount * self.critic_target(next_s, next_action).amin(0)

        q = self.critic(self.encoder(batch.obs), batch.action)
        critic_loss = self.mean_loss((y - q).square().sum(0), batch, (y - q).abs().mean(0))  # of both critics
        self.critic_optimizer.minimize(critic_loss)
        return {"loss/critic": critic_loss, "train/q": q.mean()}

    @step
    def update_actor(self, obs: Obs) -> Metrics:
        with torch.no_grad(), evaluating(self):
            s = self.encoder(obs)
        z = self.actor.net(s)
        with evaluating(self.critic):
            q1 = self.critic(s, self.actor.squash(z), first_only=True)
        actor_loss = -q1.mean() + self.pre_tanh_penalty * z.square().mean()
        self.actor_optimizer.minimize(actor_loss)

        self.actor_target.track(self.actor, self.tau)
        self.critic_target.track(self.critic, self.tau)
        return {"loss/actor": actor_loss}
