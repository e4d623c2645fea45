"""The multilayer perceptron, and critics made of it or of any other network."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ACTIVATIONS = {
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "elu": nn.ELU,
    "leaky_relu": nn.LeakyReLU,
    "mish": nn.Mish,
}
Network = Callable[[int, int], nn.Module] | Sequence[int]  # makes one from its inputs and outputs; or an MLP's widths


class InnerLinear(nn.Linear):
    """A layer between two hidden layers: the only kind where `precision=bf16` rounds."""

    bf16 = False

    def forward(self, x: Tensor) -> Tensor:
        # Acting on a few rows gains nothing from bf16.
        if self.bf16 and len(x) >= 64:
            return F.linear(x.bfloat16(), self.weight.bfloat16()).float() + self.bias
        return F.linear(x, self.weight, self.bias)


class MLP(nn.Sequential):
    def __init__(
        self, inputs: int, hidden: Sequence[int], outputs: int, activation: str = "relu", layer_norm: bool = False
    ) -> None:
        super().__init__()
        sizes = [inputs, *hidden]
        for i, (before, after) in enumerate(pairwise(sizes)):
            self.append((InnerLinear if i else nn.Linear)(before, after))
            if layer_norm:
                self.append(nn.LayerNorm(after))
            self.append(ACTIVATIONS[activation]())
        self.append(nn.Linear(sizes[-1], outputs))

    def forward(self, x: Tensor) -> Tensor:
        """Calling a layer as a module costs as much as a small layer itself, and is needed only for its hooks."""
        for layer in self._modules.values():
            assert layer is not None
            x = layer(x) if layer._forward_hooks or layer._forward_pre_hooks else layer.forward(x)
        return x

    def init_orthogonal(self, last_gain: float) -> "MLP":
        layers = [layer for layer in self if isinstance(layer, nn.Linear)]
        for layer in layers:
            nn.init.orthogonal_(layer.weight, last_gain if layer is layers[-1] else 2**0.5)
            nn.init.zeros_(layer.bias)
        return self

    def init_last_within(self, bound: float) -> None:
        init_last_within(self, bound)


def init_last_within(network: nn.Module, bound: float) -> None:
    for last in [layer for layer in network.modules() if isinstance(layer, nn.Linear)][-1:]:
        for parameter in last.parameters():
            nn.init.uniform_(parameter, -bound, bound)


def new_network(network: Network, inputs: int, outputs: int, layer_norm: bool = False) -> nn.Module:
    return network(inputs, outputs) if callable(network) else MLP(inputs, network, outputs, layer_norm=layer_norm)


class QNetwork(nn.Module):
    """Q(s, a), of shape [batch]."""

    def __init__(self, features: int, actions: int, network: Network, layer_norm: bool = False) -> None:
        super().__init__()
        self.net = new_network(network, features + actions, 1, layer_norm)

    def forward(self, s: Tensor, action: Tensor) -> Tensor:
        return self.net(torch.cat([s, action], -1)).squeeze(-1)


class TwinQ(nn.ModuleList):
    """Two independent estimates of Q(s, a), of shape [2, batch]."""

    def __init__(self, features: int, actions: int, network: Network) -> None:
        super().__init__(QNetwork(features, actions, network) for _ in range(2))

    def forward(self, s: Tensor, action: Tensor, first_only: bool = False) -> Tensor:
        return torch.stack([critic(s, action) for critic in list(self)[: 1 if first_only else 2]])
