"""The multilayer perceptron, and critics made of it or of any other network."""

import copy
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

    @property
    def width(self) -> int:
        return min(self.weight.shape)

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


def reinitialize(network: nn.Module, seed: int) -> None:
    """In place, and but for frozen weights. They are drawn on the CPU, so that any device gets the same."""
    fresh = copy.deepcopy(network).cpu()
    with torch.random.fork_rng([]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        for layer in fresh.modules():
            getattr(layer, "reset_parameters", lambda: None)()
        for weight, new in zip(network.parameters(), fresh.parameters(), strict=True):
            if weight.requires_grad:
                weight.copy_(new)


def new_network(network: Network, inputs: int, outputs: int, layer_norm: bool = False) -> nn.Module:
    return network(inputs, outputs) if callable(network) else MLP(inputs, network, outputs, layer_norm=layer_norm)


class QNetwork(nn.Module):
    """Q(s, a), of shape [batch]."""

    def __init__(self, features: int, actions: int, network: Network, layer_norm: bool = False) -> None:
        super().__init__()
        self.net = new_network(network, features + actions, 1, layer_norm)

    def forward(self, s: Tensor, action: Tensor) -> Tensor:
        return self.net(torch.cat([s, action], -1)).squeeze(-1)


class TwinQ(nn.Module):
    """Two independent estimates of Q(s, a), of shape [2, batch], from two of one network.

    Two MLPs have their layers stacked, so that one product serves both, and each of two cores keeps one in its cache.
    """

    def __init__(self, features: int, actions: int, network: Network) -> None:
        super().__init__()
        nets = [new_network(network, features + actions, 1) for _ in range(2)]
        self.nets = None if type(nets[0]) is MLP else nn.ModuleList(nets)
        if self.nets:
            return

        def stacked(kind: type, name: str) -> nn.ParameterList:
            pairs = [pair for pair in zip(*(net.children() for net in nets), strict=True) if isinstance(pair[0], kind)]
            rows = [[getattr(layer, name).detach().t() for layer in pair] for pair in pairs]
            return nn.ParameterList(torch.stack([torch.atleast_2d(x) for x in pair]) for pair in rows)

        self.weights, self.biases = stacked(nn.Linear, "weight"), stacked(nn.Linear, "bias")
        self.scales, self.shifts = stacked(nn.LayerNorm, "weight"), stacked(nn.LayerNorm, "bias")
        self.activation = list(nets[0].children())[-2] if len(self.weights) > 1 else nn.Identity()
        if inner := list(self.weights)[1:-1]:
            self.bf16, self.width = False, min(min(weight.shape[1:]) for weight in inner)

    def forward(self, s: Tensor, action: Tensor, first_only: bool = False) -> Tensor:
        x, n = torch.cat([s, action], -1), 1 if first_only else 2
        if self.nets:
            return torch.stack([net(x) for net in list(self.nets)[:n]]).squeeze(-1)
        x, last = x.repeat(n, 1, 1), len(self.weights) - 1
        for i, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if first_only:
                weight, bias = weight[:1], bias[:1]
            rounded = 0 < i < last and self.bf16
            x = (x.bfloat16().bmm(weight.bfloat16()).float() if rounded else x.bmm(weight)) + bias
            if i < len(self.scales):
                x = F.layer_norm(x, x.shape[-1:]) * self.scales[i][:n] + self.shifts[i][:n]
            x = x if i == last else self.activation(x)
        return x.squeeze(-1)
