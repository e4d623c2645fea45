"""Actors: deterministic, stochastic, and the squashed Gaussian."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlrun.nn.encoder import Encoder, join
from rlrun.nn.networks import Network, new_network
from rlrun.nn.random import Random
from rlrun.nn.shapes import ActionShape, Obs

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def one_hot_argmax(scores: Tensor) -> Tensor:
    return (scores.argmax(-1, keepdim=True) == torch.arange(scores.shape[-1], device=scores.device)).float()


def masked(scores: Tensor, obs: Obs) -> Tensor:
    """With those of illegal choices, which are the last columns, far below all others."""
    if "mask" not in obs:
        return scores
    values, choices = scores.split([scores.shape[-1] - obs["mask"].shape[-1], obs["mask"].shape[-1]], -1)
    return join([values] * bool(values.shape[-1]) + [torch.where(obs["mask"], choices, -1e9)])


class DeterministicActor(nn.Module):
    """pi(s) = squash(net(s)): a tanh for continuous values, and a softmax for each discrete choice.

    The environment takes the choice with the largest share. The critic sees the shares themselves, since one that had
    seen only one-hot actions would have no meaningful gradient between them.
    """

    def __init__(self, features: int, actions: ActionShape, network: Network) -> None:
        super().__init__()
        self.actions = actions
        self.net = new_network(network, features, actions.size)

    def forward(self, s: Tensor) -> Tensor:
        return self.squash(self.net(s))

    def squash(self, z: Tensor) -> Tensor:
        values, choices = self.actions.split(z)
        return join(([] if values is None else [values.tanh()]) + [scores.softmax(-1) for scores in choices])

    def noisy(self, s: Tensor, noise: Tensor, random: Random) -> Tensor:
        """pi(s) + noise. A discrete choice gets Gumbel noise before its softmax instead."""
        values, choices = self.actions.split(self.net(s))
        parts = [] if values is None else [(values.tanh() + noise).clamp(-1, 1)]
        return join(parts + [(scores + random.gumbel(*scores.shape)).softmax(-1) for scores in choices])


class Distribution:
    """pi(. | s): a Gaussian over the continuous values, times a categorical for each discrete choice."""

    def __init__(self, actions: ActionShape, z: Tensor, log_std: Tensor | None) -> None:
        self.actions, self.z, self.log_std = actions, z, log_std
        mean, self.logits = actions.split(z)
        self.gaussians = [] if mean is None or log_std is None else [(mean, log_std)]

    def detach(self) -> "Distribution":
        log_std = None if self.log_std is None else self.log_std.detach().clone()
        return Distribution(self.actions, self.z.detach(), log_std)

    def mode(self) -> Tensor:
        return join([mean for mean, _ in self.gaussians] + [one_hot_argmax(logits) for logits in self.logits])

    def sample(self, random: Random) -> Tensor:
        values = [mean + log_std.exp() * random.normal(*mean.shape) for mean, log_std in self.gaussians]
        return join(values + [one_hot_argmax(logits + random.gumbel(*logits.shape)) for logits in self.logits])

    def log_prob(self, action: Tensor) -> Tensor:
        values, picks = action[..., : self.actions.continuous], self.actions.split(action)[1]
        terms = [-0.5 * ((values - m) * (-ls).exp()).square() - ls - LOG_SQRT_2PI for m, ls in self.gaussians]
        terms += [pick * logits.log_softmax(-1) for pick, logits in zip(picks, self.logits, strict=True)]
        return join(terms).sum(-1)

    def entropy(self) -> Tensor:
        terms = [(log_std + 0.5 + LOG_SQRT_2PI).expand_as(mean) for mean, log_std in self.gaussians]
        terms += [-logits.softmax(-1) * logits.log_softmax(-1) for logits in self.logits]
        return join(terms).sum(-1)

    def kl(self, other: "Distribution") -> Tensor:
        """KL(self || other)."""
        terms = [
            ls2 - ls1 + ((2 * ls1).exp() + (m1 - m2).square()) / (2 * (2 * ls2).exp()) - 0.5
            for (m1, ls1), (m2, ls2) in zip(self.gaussians, other.gaussians, strict=True)
        ]
        for own, theirs in zip(self.logits, other.logits, strict=True):
            terms.append(own.softmax(-1) * (own.log_softmax(-1) - theirs.log_softmax(-1)))
        return join(terms).sum(-1)


class StochasticActor(nn.Module):
    """Observations to a Distribution whose standard deviation is learned but the same in every state."""

    def __init__(self, encoder: Encoder, actions: ActionShape, network: Network, log_std: float) -> None:
        super().__init__()
        self.encoder, self.actions = encoder, actions
        self.net = new_network(network, encoder.size, actions.size)
        self.log_std = nn.Parameter(torch.full((actions.continuous,), float(log_std))) if actions.continuous else None

    def forward(self, obs: Obs) -> Distribution:
        return Distribution(self.actions, masked(self.net(self.encoder(obs)), obs), self.log_std)


class SquashedGaussianActor(nn.Module):
    """tanh of a Gaussian whose mean and standard deviation both depend on the state."""

    def __init__(self, features: int, actions: int, network: Network) -> None:
        super().__init__()
        self.net = new_network(network, features, 2 * actions)

    def forward(self, s: Tensor) -> Tensor:
        return self.net(s).chunk(2, -1)[0].tanh()

    def sample(self, s: Tensor, random: Random) -> tuple[Tensor, Tensor]:
        """A reparameterised action and its log-probability."""
        mean, log_std = self.net(s).chunk(2, -1)
        log_std = log_std.clamp(-20, 2)
        noise = random.normal(*mean.shape)
        u = mean + log_std.exp() * noise
        log_slope = 2 * (math.log(2) - u - F.softplus(-2 * u))  # log(1 - tanh(u)^2), finite for any u
        return u.tanh(), (-0.5 * noise.square() - log_std - LOG_SQRT_2PI - log_slope).sum(-1)
