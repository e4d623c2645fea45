"""Stale copies of a network's weights, one for each of several workers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from rlrun.nn.step import map_leaves


class Copies(nn.Module):
    """A worker is a tensor that holds its number, so that one compiled step serves them all."""

    def __init__(self, network: nn.Module, workers: int) -> None:
        super().__init__()
        self.followed = (network,)  # in a tuple, so that it does not count as a layer of this one
        self.workers = workers
        for i, weight in enumerate(network.parameters()):
            self.register_buffer(f"weight{i}", torch.stack([weight.detach()] * workers))

    def forward(self, worker: Tensor, *inputs: Any) -> Any:
        """The network with this worker's weights. Their gradient arrives at the shared ones."""
        weights = {
            name: own.index_select(0, worker)[0] + (shared - shared.detach()) for name, shared, own in self._all()
        }
        return functional_call(self.followed[0], weights, inputs)

    def each(self, inputs: Any, tensors_of: Callable[[Any], Any] = lambda output: output) -> Any:
        """For an equal share of the rows from each worker, in their order. The result has an axis for the workers."""
        one = lambda weights, rows: tensors_of(functional_call(self.followed[0], weights, (rows,)))  # noqa: E731
        split = map_leaves(lambda x: x.unflatten(0, (self.workers, -1)), inputs)
        return torch.vmap(one)({name: own for name, _, own in self._all()}, split)

    @torch.no_grad()
    def fetch(self, worker: Tensor) -> None:
        for _, shared, own in self._all():
            own.index_copy_(0, worker, shared[None])

    @torch.no_grad()
    def restart(self) -> None:
        for _, shared, own in self._all():
            own.copy_(shared)

    def _all(self) -> list[tuple[str, Tensor, Tensor]]:
        return [(*named, own) for named, own in zip(self.followed[0].named_parameters(), self.buffers(), strict=True)]
