"""Deep deterministic policy gradient (Lillicrap et al. 2016), and without target networks, DPG (Silver et al. 2014)."""

import torch
from torch import Tensor

from rlrun.agents import Metrics, OffPolicy
from rlrun.experience.noise import Noise, smoothed
from rlrun.experience.timestep import Transitions
from rlrun.nn.encoder import random_shift
from rlrun.nn.networks import QNetwork
from rlrun.nn.optim import Adam, Target
from rlrun.nn.policies import DeterministicActor
from rlrun.nn.shapes import Obs


class DDPG(OffPolicy):
    actor_lr: Tensor
    critic_lr: Tensor
    tau: Tensor
    target_networks: bool
    noise: str
    noise_sigma: Tensor
    noise_theta: Tensor
    critic_l2: Tensor | None
    last_layer_init: float | None
    layer_norm: bool
    expectile: Tensor
    pre_tanh_penalty: Tensor
    target_noise: Tensor | None
    random_shift: int

    def build(self) -> None:
        self.require_bounds()
        self.encoder = self.new_encoder()
        self.actor = DeterministicActor(self.encoder.size, self.actions, self.hidden)
        self.critic = QNetwork(self.encoder.size, self.actions.size, self.hidden, self.layer_norm)
        if self.last_layer_init:
            self.actor.net.init_last_within(self.last_layer_init)
            self.critic.net.init_last_within(self.last_layer_init)
        if self.target_networks:
            self.actor_target, self.critic_target = Target(self.actor), Target(self.critic)
        self.actor_optimizer = Adam(self.actor, lr=self.actor_lr)
        self.critic_optimizer = Adam(self.critic, self.encoder, lr=self.critic_lr, l2=self.critic_l2)
        self.exploration = Noise(self.n_envs, self.actions.continuous)

    def policy(self, obs: Obs) -> Tensor:
        return self.actor(self.encoder(obs))

    def explore(self, obs: Obs) -> Tensor:
        noise = self.exploration(self.noise_sigma, self.noise_theta if self.noise == "ou" else 1, self.random)
        return self.actor.noisy(self.encoder(obs), noise, self.random)

    def begin_episode(self, env: int) -> None:
        self.exploration.reset(env)

    def update(self, batch: Transitions) -> Metrics:
        s = self.encoder(random_shift(batch.obs, self.random_shift, self.random))
        with torch.no_grad():
            next_s = self.encoder(random_shift(batch.next_obs, self.random_shift, self.random))
            y = batch.reward + batch.discount * self.next_value(next_s)

        q = self.critic(s, batch.action)
        critic_loss = expectile_loss(y - q, self.expectile)
        self.critic_optimizer.minimize(critic_loss)

        s = s.detach()  # only the critic trains the encoder
        z = self.actor.net(s)
        actor_loss = -self.critic(s, self.actor.squash(z)).mean() + self.pre_tanh_penalty * z.square().mean()
        self.actor_optimizer.minimize(actor_loss)

        if self.target_networks:
            self.actor_target.track(self.actor, self.tau)
            self.critic_target.track(self.critic, self.tau)
        return {"loss/critic": critic_loss, "loss/actor": actor_loss, "train/q": q.mean()}

    def next_value(self, next_s: Tensor) -> Tensor:
        """Q'(s', pi'(s'))."""
        actor, critic = (self.actor_target, self.critic_target) if self.target_networks else (self.actor, self.critic)
        return critic(next_s, smoothed(actor(next_s), self.target_noise, 0.5, self.random))


def expectile_loss(error: Tensor, expectile: Tensor) -> Tensor:
    """The mean squared error at 0.5. Below that, it punishes overestimates more than underestimates."""
    return (2 * torch.where(error > 0, expectile, 1 - expectile) * error.square()).mean()
