"""A critic that classifies returns, and finds their range by itself."""

import torch
from torch import Tensor, nn

from rlrun.experience.timestep import Transitions
from rlrun.nn.networks import Network, new_network

MARGIN = 0.1  # of the range, beyond each of its ends
SPREAD = 0.75  # the deviation of a target, in atoms


class CategoricalQ(nn.Module):
    """Q(s, a), of shape [batch]: the mean of a softmax over evenly spaced returns, its atoms.

    It learns by cross-entropy with a narrow Gaussian around each target (Farebrother et al. 2024). The gradient of that
    is bounded, and the same for rewards of any size.
    """

    grid: Tensor

    def __init__(self, features: int, actions: int, network: Network, atoms: int) -> None:
        super().__init__()
        self.net = new_network(network, features + actions, atoms)
        # A parameter, so that a target network has its own. Widening a shared range would raise the very targets that
        # asked for it.
        self.extremes = nn.Parameter(torch.tensor([0.0, 1e-12]), requires_grad=False)
        self.register_buffer("grid", torch.linspace(-MARGIN, 1 + MARGIN, atoms), persistent=False)

    def forward(self, s: Tensor, action: Tensor) -> Tensor:
        return self._mean(self.net(torch.cat([s, action], -1)).softmax(-1))

    def cover(self, y: Tensor, batch: Transitions) -> None:
        """Widen the range to these targets, but not past what their rewards would be worth if they came for ever."""
        if any(weight.requires_grad for weight in self.net.parameters()):
            for_ever = batch.reward / (1 - batch.discount).clamp(min=1e-6)
            low, high = self.extremes
            wider = low.minimum(y.maximum(for_ever).amin()), high.maximum(y.minimum(for_ever).amax())
            self.extremes.copy_(torch.stack(wider))

    def cross_entropy(self, s: Tensor, action: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Q, and each row's loss."""
        low, high = self.extremes
        place = ((y - low) / (high - low)).clamp(-MARGIN, 1 + MARGIN)
        deviation = SPREAD * (1 + 2 * MARGIN) / (len(self.grid) - 1)
        # The clamp spares the far atoms from underflow, which is slow.
        wanted = ((place[:, None] - self.grid).square() * (-0.5 / deviation**2)).clamp(min=-30).softmax(-1)
        log_p = self.net(torch.cat([s, action], -1)).log_softmax(-1)
        return self._mean(log_p.detach().exp()), -(wanted * log_p).sum(-1)

    def _mean(self, p: Tensor) -> Tensor:
        low, high = self.extremes
        return low + (high - low) * (p * self.grid).sum(-1)


def q_and_error(critic: nn.Module, s: Tensor, batch: Transitions, y: Tensor) -> tuple[Tensor, Tensor]:
    """Q(s, a), and each row's loss against its target, for any kind of critic."""
    if isinstance(critic, CategoricalQ):
        critic.cover(y, batch)
        return critic.cross_entropy(s, batch.action, y)
    q = critic(s, batch.action)
    return q, (y - q).square()
