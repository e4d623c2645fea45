"""Turns a tensor step into one flat graph of forward pass, backward pass and optimiser."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import make_fx

from rlrun.agents import Agent
from rlrun.nn.random import Draw
from rlrun.nn.step import leaves, map_leaves


@dataclass
class Traced:
    """`graph` takes the state tensors that it uses, then the step's arrays, then its random draws."""

    graph: GraphModule
    state: list[int]  # positions in agent.state_tensors()
    arrays: list[int]  # positions among the leaves of the step's arguments
    draws: list[Draw]
    inputs: list[Tensor]  # examples of the arrays and the draws
    keys: list[str] | None  # of the dict that the step returns, if it returns one


def trace(agent: Agent, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Traced:
    device, state = agent.random.device, agent.state_tensors()
    tensors = map_leaves(lambda x: torch.from_numpy(np.array(x, order="C")).to(device), arguments)
    arrays = leaves(tensors)
    draws: list[Draw] = []
    noise: list[Tensor] = []

    def record(draw: Draw) -> Tensor:
        draws.append(draw)
        noise.append(torch.full(draw[1], 0.5, device=device))
        return noise[-1]

    def outputs(*_: Tensor) -> list[Tensor]:
        # make_fx follows tensors by identity, so the method's own references become the graph's inputs.
        result = method(*tensors)
        return [value.detach().clone() for value in (result.values() if isinstance(result, dict) else [result])]

    with _undone(agent, record):
        result = method(*tensors)
    recorded = iter(noise)
    with _undone(agent, lambda draw: next(recorded)):
        graph = make_fx(outputs)(*state, *arrays, *noise)

    graph.graph.eliminate_dead_code()
    used = []
    for i, node in enumerate(list(graph.graph.find_nodes(op="placeholder"))):
        if node.users or i >= len(state) + len(arrays):
            used.append(i)
        else:
            graph.graph.erase_node(node)
    graph.graph.set_codegen(torch.fx.graph.CodeGen())
    graph.recompile()
    used_arrays = [i - len(state) for i in used if 0 <= i - len(state) < len(arrays)]
    inputs = [arrays[i] for i in used_arrays] + noise
    keys = list(result) if isinstance(result, dict) else None
    return Traced(graph, [i for i in used if i < len(state)], used_arrays, draws, inputs, keys)


@contextmanager
def _undone(agent: Agent, source: Callable[[Draw], Tensor]) -> Iterator[None]:
    """Tracing runs the step, which must leave no mark on the agent."""
    before = [tensor.detach().clone() for tensor in agent.state_tensors()]
    agent.random.source = source
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        agent.random.source = None
        for tensor, value in zip(agent.state_tensors(), before, strict=True):
            tensor.detach().copy_(value)
