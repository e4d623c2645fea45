"""Deep deterministic policy gradient (Lillicrap et al. 2016), and without target networks, DPG (Silver et al. 2014)."""

from typing import Annotated

import torch
from torch import Tensor

from rlrun.agents import Metrics, OffPolicy, evaluating, inference_step, step
from rlrun.agents.settings import OptionalRate, Rate, Share
from rlrun.config.rules import Flag, either, number, one_of, whole
from rlrun.experience.noise import Noise, smoothed
from rlrun.experience.timestep import Transitions
from rlrun.nn.categorical import q_and_error
from rlrun.nn.encoder import random_shift
from rlrun.nn.networks import init_last_within
from rlrun.nn.optim import Target
from rlrun.nn.policies import DeterministicActor
from rlrun.nn.shapes import Obs


class DDPG(OffPolicy):
    actor_lr: Rate
    critic_lr: Rate
    tau: Share
    target_networks: Flag
    noise: Annotated[str, one_of("gaussian", "ou")]
    noise_sigma: Rate
    noise_theta: Share
    critic_l2: OptionalRate
    last_layer_init: Annotated[float | None, either(None, number(0))]
    expectile: Share
    pre_tanh_penalty: Rate
    target_noise: OptionalRate
    random_shift: Annotated[int, whole(0)]

    def build(self) -> None:
        self.require_bounds()
        self.encoder = self.new_encoder()
        self.actor = DeterministicActor(self.encoder.size, self.actions, self.new_actor_net)
        self.critic = self.new_q_network(self.encoder.size)
        if self.last_layer_init:
            init_last_within(self.actor, self.last_layer_init)
            init_last_within(self.critic, self.last_layer_init)
        if self.target_networks:
            self.actor_target, self.critic_target = Target(self.actor), Target(self.critic)
        self.actor_optimizer = self.new_optimizer(self.actor, lr=self.actor_lr)
        self.critic_optimizer = self.new_optimizer(self.critic, self.encoder, lr=self.critic_lr, l2=self.critic_l2)
        self.exploration = Noise(self.n_envs, self.actions.continuous)

    def idle_settings(self) -> dict[str, str]:
        idle = {} if self.noise == "ou" else {"noise_theta": "the noise is Gaussian"}
        if not self.actions.continuous:
            idle |= dict.fromkeys(["noise", "noise_sigma", "noise_theta"], "the actions are discrete")
        if not self.target_networks:
            idle["tau"] = "there are no target networks"
        if not self.obs.image:
            idle["random_shift"] = "there are no images"
        return super().idle_settings() | idle

    def policy(self, obs: Obs) -> Tensor:
        return self.actor(self.encoder(obs))

    def action_value(self, obs: Obs, action: Tensor) -> Tensor:
        return self.critic(self.encoder(obs), action)

    @inference_step
    def explore(self, obs: Obs) -> Tensor:
        noise = self.exploration(self.noise_sigma, self.noise_theta if self.noise == "ou" else 1, self.random)
        return self.actor.noisy(self.encoder(obs), noise, self.random)

    def begin_episode(self, env: int) -> None:
        self.exploration.reset(env)

    @step
    def update(self, batch: Transitions) -> Metrics:
        s = self.encoder(random_shift(batch.obs, self.random_shift, self.random))
        with torch.no_grad(), evaluating(self):
            next_s = self.encoder(random_shift(batch.next_obs, self.random_shift, self.random))
            y = batch.reward + batch.discount * self.next_value(next_s)

        q, error = q_and_error(self.critic, s, batch, y)  # (y - Q(s, a))^2, or with `atoms` a cross-entropy
        critic_loss = self.mean_loss(leaning(y > q, self.expectile) * error, batch, y - q)
        self.critic_optimizer.minimize(critic_loss)
        metrics = {"loss/critic": critic_loss, "train/q": q.mean()}
        if not self.actor_due:
            return metrics

        s = s.detach()  # only the critic trains the encoder
        z = self.actor.net(s)
        with evaluating(self.critic):
            actor_loss = -self.critic(s, self.actor.squash(z)).mean() + self.pre_tanh_penalty * z.square().mean()
        self.actor_optimizer.minimize(actor_loss)

        if self.target_networks:
            self.actor_target.track(self.actor, self.tau)
            self.critic_target.track(self.critic, self.tau)
        return metrics | {"loss/actor": actor_loss}

    def next_value(self, next_s: Tensor) -> Tensor:
        """Q'(s', pi'(s'))."""
        actor, critic = (self.actor_target, self.critic_target) if self.target_networks else (self.actor, self.critic)
        return critic(next_s, smoothed(actor(next_s), self.target_noise, 0.5, self.random, self.actions))


def leaning(underestimated: Tensor, expectile: Tensor) -> Tensor:
    """Each error's weight: 1 at an expectile of 0.5. Below that, overestimates weigh more than underestimates."""
    return 2 * torch.where(underestimated, expectile, 1 - expectile)
