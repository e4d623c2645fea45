"""Adam and target networks, with all their state in tensors so that the engine can trace and stack them."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

BETA1, BETA2 = 0.9, 0.999


class Adam(nn.Module):
    decay1: Tensor
    decay2: Tensor

    def __init__(
        self,
        *networks: nn.Module,
        lr: Tensor,
        l2: Tensor | None = None,
        max_grad_norm: Tensor | None = None,
        eps: float = 1e-8,
    ) -> None:
        super().__init__()
        self.weights = [p for network in networks for p in network.parameters()]
        self.lr, self.l2, self.max_grad_norm, self.eps = lr, l2, max_grad_norm, eps
        # Running powers of the betas: cheaper inside a fused kernel than beta ** count.
        self.register_buffer("decay1", torch.ones(()))
        self.register_buffer("decay2", torch.ones(()))
        for i, weight in enumerate(self.weights):
            self.register_buffer(f"m{i}", torch.zeros_like(weight))
            self.register_buffer(f"v{i}", torch.zeros_like(weight))

    def minimize(self, loss: Tensor) -> None:
        """Take one step down `loss`, changing only this optimiser's networks."""
        grads = torch.autograd.grad(loss, self.weights)
        with torch.no_grad():
            if self.max_grad_norm is not None:
                norm = torch.stack([grad.square().sum() for grad in grads]).sum().sqrt()
                scale = (self.max_grad_norm / (norm + 1e-6)).clamp(max=1)
                grads = tuple(grad * scale for grad in grads)
            rate = self.lr / (1 - self.decay1.mul_(BETA1))
            unbias = 1 / (1 - self.decay2.mul_(BETA2))
            for weight, grad, (m, v) in zip(self.weights, grads, self._moments(), strict=True):
                if self.l2 is not None:
                    grad = grad + self.l2 * weight
                m.mul_(BETA1).add_(grad, alpha=1 - BETA1)
                v.mul_(BETA2).add_(grad * grad, alpha=1 - BETA2)
                weight.sub_((m * rate).div_((v * unbias).sqrt_().add_(self.eps)))

    def _moments(self) -> Iterator[tuple[Tensor, Tensor]]:
        return ((getattr(self, f"m{i}"), getattr(self, f"v{i}")) for i in range(len(self.weights)))


class Target(nn.Module):
    """A copy of a network that follows it slowly. Buffers, such as observation statistics, are shared."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        shared = {id(buffer): buffer for buffer in network.buffers()}
        self.network = copy.deepcopy(network, shared).requires_grad_(False)

    def forward(self, *inputs: Any) -> Any:
        return self.network(*inputs)

    @torch.no_grad()
    def track(self, network: nn.Module, tau: Tensor | float) -> None:
        for own, theirs in zip(self.parameters(), network.parameters(), strict=True):
            own.add_((theirs - own).mul_(tau))
