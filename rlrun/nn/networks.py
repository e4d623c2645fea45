"""Multilayer perceptrons, and the critics made of them."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}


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

    def init_orthogonal(self, last_gain: float) -> "MLP":
        layers = [layer for layer in self if isinstance(layer, nn.Linear)]
        for layer in layers:
            nn.init.orthogonal_(layer.weight, last_gain if layer is layers[-1] else 2**0.5)
            nn.init.zeros_(layer.bias)
        return self

    def init_last_within(self, bound: float) -> None:
        for parameter in self[-1].parameters():
            nn.init.uniform_(parameter, -bound, bound)


class QNetwork(nn.Module):
    """Q(s, a), of shape [batch]."""

    def __init__(self, features: int, actions: int, hidden: Sequence[int], layer_norm: bool = False) -> None:
        super().__init__()
        self.net = MLP(features + actions, hidden, 1, layer_norm=layer_norm)

    def forward(self, s: Tensor, action: Tensor) -> Tensor:
        return self.net(torch.cat([s, action], -1)).squeeze(-1)


class TwinQ(nn.Module):
    """Two independent estimates of Q(s, a), of shape [2, batch].

    Their layers are stacked, so that one product serves both and each of two cores keeps one of them in its cache.
    """

    bf16 = False

    def __init__(self, features: int, actions: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for before, after in pairwise([features + actions, *hidden, 1]):
            bound = before**-0.5  # as in nn.Linear
            self.weights.append(torch.empty(2, before, after).uniform_(-bound, bound))
            self.biases.append(torch.empty(2, 1, after).uniform_(-bound, bound))

    def forward(self, s: Tensor, action: Tensor, first_only: bool = False) -> Tensor:
        x = torch.cat([s, action], -1).repeat(1 if first_only else 2, 1, 1)
        last = len(self.weights) - 1
        for i, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if first_only:
                weight, bias = weight[:1], bias[:1]
            inner = self.bf16 and 0 < i < last
            x = (x.bfloat16().bmm(weight.bfloat16()).float() if inner else x.bmm(weight)) + bias
            x = x if i == last else x.relu()
        return x.squeeze(-1)
