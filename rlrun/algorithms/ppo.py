"""Proximal policy optimisation, with the clipped objective (Schulman et al. 2017)."""

import torch
from torch import Tensor

from rlrun.agents import ActorCritic, Metrics, Samples, step
from rlrun.agents.on_policy import standardized
from rlrun.nn.optim import Adam


class PPO(ActorCritic):
    actor_lr: Tensor
    epochs: int
    batch_size: int
    clip: Tensor
    entropy_bonus: Tensor

    def build(self) -> None:
        super().build()
        self.actor_optimizer = Adam(self.actor, lr=self.actor_lr, max_grad_norm=self.max_grad_norm, eps=1e-5)

    def improve(self, samples: Samples) -> Metrics:
        for _ in range(self.epochs):
            for batch in self.minibatches(samples, self.batch_size):
                metrics = self.update(batch)
        return metrics

    @step
    def update(self, batch: Samples) -> Metrics:
        advantage = standardized(batch.advantage)
        pi = self.actor(batch.obs)
        ratio = (pi.log_prob(batch.action) - batch.log_prob).exp()
        surrogate = torch.minimum(ratio * advantage, ratio.clamp(1 - self.clip, 1 + self.clip) * advantage)
        entropy = pi.entropy().mean()
        actor_loss = -surrogate.mean() - self.entropy_bonus * entropy
        self.actor_optimizer.minimize(actor_loss)
        return {"loss/actor": actor_loss, "loss/critic": self.fit_critic(batch), "train/entropy": entropy}
