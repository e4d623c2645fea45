"""Advantage actor-critic: the synchronous form of A3C (Mnih et al. 2016)."""

from torch import Tensor

from rlrun.agents import ActorCritic, Metrics, Samples, step
from rlrun.agents.on_policy import standardized
from rlrun.nn.optim import Adam


class A2C(ActorCritic):
    actor_lr: Tensor
    entropy_bonus: Tensor
    normalize_advantages: bool

    def build(self) -> None:
        super().build()
        self.actor_optimizer = Adam(self.actor, lr=self.actor_lr, max_grad_norm=self.max_grad_norm, eps=1e-5)

    @step
    def improve(self, samples: Samples) -> Metrics:
        advantage = standardized(samples.advantage) if self.normalize_advantages else samples.advantage
        pi = self.actor(samples.obs)
        entropy = pi.entropy().mean()
        actor_loss = -(advantage * pi.log_prob(samples.action)).mean() - self.entropy_bonus * entropy
        self.actor_optimizer.minimize(actor_loss)
        return {"loss/actor": actor_loss, "loss/critic": self.fit_critic(samples), "train/entropy": entropy}
