"""Rewrites a traced graph for the compiler: stacks it, and picks how each matrix product is done."""

from typing import Any

import torch
from torch import Tensor
from torch._inductor import inductor_prims
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import make_fx

aten = torch.ops.aten
THIN = 8  # a product with a side this short is faster as a fused loop than as a library call


def lower(graph: GraphModule, examples: list[Tensor], stacked: bool) -> GraphModule:
    """The graph to compile. If `stacked`, every input and output gets a leading axis with one row per run."""
    table = {aten.addmm.default: _addmm, aten.mm.default: _product, aten.bmm.default: _product}
    function = torch.vmap(graph) if stacked else graph
    with torch.no_grad():
        return make_fx(
            lambda *inputs: function(*inputs), table if examples[0].is_cpu else {}, "fake", _allow_non_fake_inputs=True
        )(*examples)


def _product(a: Tensor, b: Tensor) -> Any:
    rows, inner, columns = *a.shape[-2:], b.shape[-1]
    if a.dtype == torch.float32 and (min(rows, columns) <= THIN or inner < THIN):
        if rows == 1 or columns == 1 or inner == 1:
            return (a.unsqueeze(-1) * b.unsqueeze(-3)).sum(-2)
        # The loop is vectorised along a long axis, which must be contiguous: copy the small operand to make it so.
        if columns <= THIN and a.stride(-1) == 1:
            return _dense((a.unsqueeze(-2) * _dense(b.mT).unsqueeze(-3)).sum(-1))
        if columns <= THIN:
            return _dense((b.unsqueeze(-1) * a.mT.unsqueeze(-2)).sum(-3)).mT.contiguous()
        return _dense((a.unsqueeze(-1) * _dense(b).unsqueeze(-3)).sum(-2))
    return NotImplemented


def _dense(x: Tensor) -> Tensor:
    """Make the compiler store x in row order, where it would otherwise recompute it at each use."""
    return inductor_prims.force_stride_order(x, torch.empty(x.shape, device="meta").stride())


def _addmm(bias: Tensor, a: Tensor, b: Tensor) -> Tensor:
    # The sum then fuses with the activation, where addmm would first copy the bias into every row.
    return torch.mm(a, b) + bias
