"""Trust region policy optimisation (Schulman et al. 2015)."""

from collections.abc import Callable

import torch
from torch import Tensor

from rlrun.agents import ActorCritic, Metrics, Samples, evaluating, step
from rlrun.agents.on_policy import standardized
from rlrun.agents.settings import Positive, Rate
from rlrun.config.rules import BatchSize, Count


class TRPO(ActorCritic):
    max_kl: Positive
    damping: Rate
    cg_steps: Count
    backtracks: Count
    epochs: Count
    batch_size: BatchSize

    def improve(self, samples: Samples) -> Metrics:
        with evaluating(self.actor):  # a trust region needs the same policy at each look
            metrics = self.update_actor(self.tensors(samples))
        if any(hasattr(layer, "running_mean") for layer in self.actor.modules()):
            self.actor(self.tensors(samples.obs))  # only now does batch norm see the rollout
        for _ in range(self.epochs):
            for batch in self.minibatches(samples, self.batch_size):
                metrics |= self.update_critic(batch)
        return metrics

    @step
    def update_critic(self, batch: Samples) -> Metrics:
        return {"loss/critic": self.fit_critic(batch)}

    def update_actor(self, batch: Samples) -> Metrics:
        """Maximise the surrogate subject to KL(old || new) <= max_kl."""
        weights = [weight for weight in self.actor.parameters() if weight.requires_grad]
        if not weights:
            return {}
        advantage = standardized(batch.advantage)
        old = self.actor(batch.obs).detach()

        def surrogate_and_kl() -> tuple[Tensor, Tensor]:
            pi = self.actor(batch.obs)
            return ((pi.log_prob(batch.action) - batch.log_prob).exp() * advantage).mean(), old.kl(pi).mean()

        def gradient(of: Tensor, create_graph: bool = False) -> Tensor:
            parts = torch.autograd.grad(
                of, weights, retain_graph=True, create_graph=create_graph, materialize_grads=True
            )
            return torch.cat([part.flatten() for part in parts])

        surrogate, kl = surrogate_and_kl()
        g, kl_gradient = gradient(surrogate), gradient(kl, create_graph=True)
        direction = conjugate_gradient(lambda v: gradient(kl_gradient @ v) + self.damping * v, g, self.cg_steps)
        full_step = direction * (2 * self.max_kl / (direction @ g + 1e-12)).sqrt()

        with torch.no_grad():
            start = torch.cat([weight.flatten() for weight in weights])
            # The last try is no step at all.
            for fraction in [0.8**i for i in range(self.backtracks)] + [0.0]:
                parts = (start + fraction * full_step).split([weight.numel() for weight in weights])
                for weight, part in zip(weights, parts, strict=True):
                    weight.copy_(part.view_as(weight))
                new_surrogate, kl = surrogate_and_kl()
                if new_surrogate > surrogate and kl <= self.max_kl:
                    break
        measures = {"train/kl": kl, "train/entropy": old.entropy().mean(), "grad_norm/actor": g.norm()}
        return {"loss/actor": -new_surrogate} | measures


def conjugate_gradient(times: Callable[[Tensor], Tensor], b: Tensor, steps: int) -> Tensor:
    """Approximately solve A x = b, given only the product of A with a vector."""
    x, residual, direction = torch.zeros_like(b), b, b
    for _ in range(steps):
        size = residual @ residual
        if size < 1e-10:
            break
        product = times(direction)
        alpha = size / (direction @ product)
        x, residual = x + alpha * direction, residual - alpha * product
        direction = residual + (residual @ residual) / size * direction
    return x
