"""Turns a tensor step into one flat graph of forward pass, backward pass and optimiser."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from rlrun.agents import Agent
from rlrun.errors import Error
from rlrun.nn.random import Draw
from rlrun.nn.step import leaves, map_leaves

aten = torch.ops.aten


@dataclass
class Traced:
    """`graph` takes the state tensors that it uses, the step's arrays, its own draws, and then those from torch."""

    graph: GraphModule
    state: list[int]  # positions in agent.state_tensors()
    arrays: list[int]  # positions among the leaves of the step's arguments
    draws: list[Draw]
    torch_draws: list[Callable[[], Tensor]]  # such as dropout's
    inputs: list[Tensor]  # examples of all but the state


def trace(agent: Agent, method: Callable[..., Any], arguments: tuple[Any, ...], draws: list[Draw]) -> Traced:
    """Runs the step, which changes the agent. `draws` are those that it made before."""
    from torch.fx.experimental.proxy_tensor import make_fx

    device, state = agent.random.device, agent.state_tensors()
    tensors = map_leaves(
        lambda x: torch.from_numpy(np.array(x, order="C")).to(device) if isinstance(x, np.ndarray) else x, arguments
    )
    arrays = {i: x for i, x in enumerate(leaves(tensors)) if isinstance(x, Tensor)}
    if any(
        x.requires_grad or x.data_ptr() in {own.data_ptr() for own in state if own.numel()} for x in arrays.values()
    ):
        raise Error("an argument is a parameter or a buffer, or has a gradient")
    noise = [torch.full(shape, 0.5, device=device) for _, shape in draws]

    def outputs(*_: Tensor) -> list[Tensor]:
        # make_fx follows tensors by identity, so the method's own references become the graph's inputs.
        return [value.detach().clone() for value in results(method(*tensors))]

    recorded = iter(noise)
    agent.random.source = lambda draw: next(recorded)
    try:
        graph = make_fx(outputs, _BY_HAND)(*state, *arrays.values(), *noise)
    finally:
        agent.random.source = None

    torch_draws = _lift_draws(graph)
    graph.graph.eliminate_dead_code()
    used = []
    for i, node in enumerate(list(graph.graph.find_nodes(op="placeholder"))):
        if node.users or i >= len(state) + len(arrays):
            used.append(i)
        else:
            graph.graph.erase_node(node)
    graph.graph.set_codegen(torch.fx.graph.CodeGen())
    graph.recompile()
    graph._tracer_cls = None  # unpickling traces its code again, which make_fx's own tracer cannot do
    used_arrays = [position for i, position in enumerate(arrays, len(state)) if i in used]
    inputs = [arrays[i] for i in used_arrays] + noise + [draw().contiguous() for draw in torch_draws]
    return Traced(graph, [i for i in used if i < len(state)], used_arrays, draws, torch_draws, inputs)


def results(returned: Any) -> list[Tensor]:
    found = [] if returned is None else list(returned.values()) if isinstance(returned, dict) else [returned]
    if not all(isinstance(x, Tensor) for x in found):
        raise Error("it returns more than tensors")
    return found


def _batch_norm(
    x: Tensor, weight: Any, bias: Any, mean: Any, var: Any, training: bool, momentum: float, eps: float
) -> Any:
    """torch's kernel changes the running statistics without declaring it, so a compiler would lose that."""
    from torch._decomp.decompositions import native_batch_norm_helper

    output, saved_mean, saved_scale, _, _ = native_batch_norm_helper(
        x, weight, bias, mean, var, training, momentum, eps, False
    )
    return output, saved_mean, saved_scale


def _norms(tensors: list[Tensor], ord: Any = 2, dtype: Any = None) -> Any:
    """One call for a list is quick in eager mode, but can be neither stacked nor fused."""
    return [x.square().sum().sqrt() for x in tensors] if (ord, dtype) == (2, None) else NotImplemented


_BY_HAND: Any = {aten.native_batch_norm.default: _batch_norm, aten._foreach_norm.Scalar: _norms}


def _dropout_mask(like: Tensor, p: float, train: bool) -> Tensor:
    return aten.native_dropout(like.fill_(1), p, train)[0]


def _lift_draws(graph: GraphModule) -> list[Callable[[], Tensor]]:
    """Makes each draw from torch's generator an input, so that eager mode and a compiled step see the same numbers."""
    draws = []
    for node in list(graph.graph.nodes):
        if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
            continue
        name, first = node.target.overloadpacket.__name__, node.args[0]
        fused = name == "native_dropout"  # a GPU's dropout, which draws a mask and applies it
        takes_shape = fused or name.endswith(("_", "_like"))  # and nothing else, from its first argument
        if node.all_input_nodes != [first] * takes_shape or node.kwargs.get("generator"):
            raise Error(f"it draws with torch's {name}, from a distribution that its data sets")
        like = first.meta["val"] if takes_shape else None
        layout = like is not None and partial(
            torch.empty_strided, like.shape, like.stride(), dtype=like.dtype, device=like.device
        )
        operation = _dropout_mask if fused else node.target
        draws.append(partial(_draw, operation, layout, node.args[takes_shape:], node.kwargs))
        with graph.graph.inserting_after(list(graph.graph.find_nodes(op="placeholder"))[-1]):
            drawn: Node = graph.graph.placeholder(f"drawn_{len(draws)}")
        if fused:
            for part in list(node.users):  # the result, and which elements were kept
                part.target, part.args = (
                    (aten.ne.Scalar, (drawn, 0)) if part.args[1] else (aten.mul.Tensor, (first, drawn))
                )
            graph.graph.erase_node(node)
            continue
        in_place = name.endswith("_") and "empty" not in str(first.target)
        node.target, node.args = (aten.copy_.default, (first, drawn)) if in_place else (aten.clone.default, (drawn,))
        node.kwargs = {}
    return draws  # type: ignore[return-value]


def _draw(operation: Any, layout: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> Tensor:
    return operation(*([layout()] if layout else []), *arguments, **named)
