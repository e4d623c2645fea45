"""Advantage actor-critic: the synchronous form of A3C (Mnih et al. 2016)."""

from rlrun.agents import ActorCritic, Metrics, Samples, step
from rlrun.agents.on_policy import standardized
from rlrun.agents.settings import Rate
from rlrun.config.rules import Flag


class A2C(ActorCritic):
    actor_lr: Rate
    entropy_bonus: Rate
    normalize_advantages: Flag

    def build(self) -> None:
        super().build()
        self.actor_optimizer = self.new_optimizer(self.actor, lr=self.actor_lr)

    @step
    def improve(self, samples: Samples) -> Metrics:
        advantage = standardized(samples.advantage) if self.normalize_advantages else samples.advantage
        pi = self.actor(samples.obs)
        entropy = pi.entropy().mean()
        actor_loss = -(advantage * pi.log_prob(samples.action)).mean() - self.entropy_bonus * entropy
        self.actor_optimizer.minimize(actor_loss)
        return {"loss/actor": actor_loss, "loss/critic": self.fit_critic(samples), "train/entropy": entropy}
