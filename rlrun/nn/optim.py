"""Optimisers and target networks, with all their state in tensors so that the engine can trace and stack them.

Each optimiser does what its namesake in torch.optim does with its default settings.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from rlrun.nn.modes import evaluating

BETA1, BETA2 = 0.9, 0.999


def total_norm(tensors: list[Tensor]) -> Tensor:
    return torch.linalg.vector_norm(torch.stack(torch._foreach_norm(tensors)))


class Optimizer(nn.Module):
    slots: tuple[str, ...] = ()  # the tensors that it keeps for each weight
    norm: Tensor  # of the latest gradient, before clipping; negative until there has been one

    def __init__(
        self,
        *networks: nn.Module,
        lr: Tensor,
        l2: Tensor | None = None,
        weight_decay: Tensor | None = None,
        max_grad_norm: Tensor | None = None,
        eps: float = 1e-8,
    ) -> None:
        super().__init__()
        self.weights = list(dict.fromkeys(p for network in networks for p in network.parameters()))
        self.lr, self.l2, self.weight_decay, self.max_grad_norm, self.eps = lr, l2, weight_decay, max_grad_norm, eps
        self.register_buffer("norm", -torch.ones(()), persistent=False)
        self.prepare()
        for i, weight in enumerate(self.weights):
            for slot in self.slots:
                self.register_buffer(f"{slot}{i}", torch.zeros_like(weight))

    def minimize(self, loss: Tensor) -> None:
        """Take one step down `loss`, changing only those of this optimiser's weights that are not frozen."""
        free = {i: weight for i, weight in enumerate(self.weights) if weight.requires_grad}
        found = torch.autograd.grad(loss, list(free.values()), allow_unused=True) if free else ()
        grads = {i: grad for i, grad in zip(free, found, strict=True) if grad is not None}
        with torch.no_grad():
            if grads:
                self.norm.copy_(total_norm(list(grads.values())))
            if self.max_grad_norm is not None:
                scale = (self.max_grad_norm / (self.norm + 1e-6)).clamp(max=1)
                grads = {i: grad * scale for i, grad in grads.items()}
            common = self.begin()
            for i, grad in grads.items():
                if self.l2 is not None:
                    grad = grad + self.l2 * free[i]
                state = [self._buffers[f"{slot}{i}"] for slot in self.slots]
                free[i].sub_(self.change(self.decay(free[i], grad), *state, *common))

    def forget(self) -> None:
        """Start over, as for a new problem."""
        for name, state in self.named_buffers():
            state.fill_(name.startswith("decay"))

    def prepare(self) -> None:
        """Register the state that belongs to no single weight."""

    def begin(self) -> tuple[Tensor, ...]:
        """What all weights share in one step."""
        return ()

    def decay(self, weight: Tensor, grad: Tensor) -> Tensor:
        return grad if self.weight_decay is None else grad + self.weight_decay * weight

    def change(self, grad: Tensor, *state: Any) -> Tensor:
        """What to subtract from a weight, given its slots and what `begin` returned."""
        raise NotImplementedError


class SGD(Optimizer):
    def change(self, grad: Tensor, *state: Any) -> Tensor:
        return self.lr * grad


class Adam(Optimizer):
    slots = "m", "v"
    decay1: Tensor
    decay2: Tensor

    def prepare(self) -> None:
        # Running powers of the betas: cheaper inside a fused kernel than beta ** count.
        self.register_buffer("decay1", torch.ones(()))
        self.register_buffer("decay2", torch.ones(()))

    def begin(self) -> tuple[Tensor, ...]:
        return self.lr / (1 - self.decay1.mul_(BETA1)), 1 / (1 - self.decay2.mul_(BETA2))

    def change(self, grad: Tensor, *state: Any) -> Tensor:
        m, v, rate, unbias = state
        m.mul_(BETA1).add_(grad, alpha=1 - BETA1)
        v.mul_(BETA2).add_(grad * grad, alpha=1 - BETA2)
        return (m * rate).div_((v * unbias).sqrt_().add_(self.eps))


class AdamW(Adam):
    def decay(self, weight: Tensor, grad: Tensor) -> Tensor:
        weight.mul_(1 - self.lr * (0.01 if self.weight_decay is None else self.weight_decay))
        return grad


class RMSprop(Optimizer):
    slots = ("v",)

    def change(self, grad: Tensor, *state: Any) -> Tensor:
        v = state[0].mul_(0.99).add_(grad * grad, alpha=0.01)
        return self.lr * grad / (v.sqrt() + self.eps)


class Rprop(Optimizer):
    """Each weight has a step size, which starts at `lr` and grows while its gradient keeps its sign."""

    slots = "last", "size"

    def change(self, grad: Tensor, *state: Any) -> Tensor:
        last, size = state
        agreement = (grad * last).sign()
        factor = torch.where(agreement > 0, 1.2, torch.where(agreement < 0, 0.5, 1.0))
        size.copy_((torch.where(size > 0, size, self.lr) * factor).clamp(1e-6, 50))
        last.copy_(torch.where(agreement < 0, 0.0, grad))
        return last.sign() * size


OPTIMIZERS = {"adam": Adam, "adamw": AdamW, "rmsprop": RMSprop, "sgd": SGD, "rprop": Rprop}


class Target(nn.Module):
    """A copy of a network that follows it slowly, and is always in evaluation mode.

    Buffers, such as the statistics of observations and of batch norm, are shared, and only read.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        shared = {id(buffer): buffer for buffer in network.buffers()}
        self.network = copy.deepcopy(network, shared).requires_grad_(False)
        self.followed = (network,)  # in a tuple, so that it does not count as a layer of this one

    def forward(self, *inputs: Any) -> Any:
        with evaluating(self.network):
            return self.network(*inputs)

    def restart(self) -> None:
        self.network.load_state_dict(self.followed[0].state_dict())

    @torch.no_grad()
    def track(self, network: nn.Module, tau: Tensor | float) -> None:
        for own, theirs in zip(self.parameters(), network.parameters(), strict=True):
            own.add_((theirs - own).mul_(tau))
