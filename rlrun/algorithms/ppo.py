"""Proximal policy optimisation, with the clipped objective (Schulman et al. 2017)."""

import torch

from rlrun.agents import ActorCritic, Metrics, Samples, step
from rlrun.agents.on_policy import standardized
from rlrun.agents.settings import Positive, Rate
from rlrun.config.rules import BatchSize, Count


class PPO(ActorCritic):
    actor_lr: Rate
    epochs: Count
    batch_size: BatchSize
    clip: Positive
    entropy_bonus: Rate

    def build(self) -> None:
        super().build()
        self.actor_optimizer = self.new_optimizer(self.actor, lr=self.actor_lr)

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
        clipped = ((ratio.detach() - 1).abs() > self.clip).float().mean()
        losses = {"loss/actor": actor_loss, "loss/critic": self.fit_critic(batch)}
        return losses | {"train/entropy": entropy, "train/clip_fraction": clipped}
