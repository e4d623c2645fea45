"""Rewrites a traced graph for the compiler: stacks it, and on the CPU picks how products and functions are done."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from numpy.polynomial import Polynomial
from torch import Tensor
from torch._decomp import get_decompositions
from torch._inductor import inductor_prims
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import make_fx

from rlrun.engine.hardware import is_amd

aten = torch.ops.aten
THIN = 8  # a product with a side this short is faster as a fused loop than as a library call
TINY = 16 * 64 * 64  # and so is one with this few multiplications
SMALL = 8e6  # up to here, so is a tiled loop
SMALL_AVX2 = 2e6  # with half as many registers, each half as wide
LARGE = 2**18  # weights, from which a library is faster even for one row: a loop would copy or stride through them
TILES = 8, 10, 6, 5, 4  # rows per tile, the best first
COMPOSITE: Any = [
    *(aten._softmax, aten._softmax_backward_data, aten._log_softmax, aten._log_softmax_backward_data),
    *(aten.native_layer_norm, aten.native_layer_norm_backward, aten.softplus, aten.softplus_backward),
    *(aten.native_batch_norm_backward, aten.native_group_norm, aten.native_group_norm_backward),
    aten.linalg_vector_norm,
    *(aten.huber_loss, aten.huber_loss_backward, aten.mse_loss, aten.mse_loss_backward),
]


def lower(graph: GraphModule, examples: list[Tensor], stacked: bool) -> GraphModule:
    """The graph to compile. If `stacked`, every input and output gets a leading axis with one row per run."""
    _narrow_products(graph)
    # Into primitives first, since vmap has formulas of its own for some operations, which round differently.
    graph = _retrace(graph, get_decompositions(COMPOSITE), [x[0] for x in examples] if stacked else examples)
    return _retrace(torch.vmap(graph) if stacked else graph, _cpu_rewrites() if examples[0].is_cpu else {}, examples)


def _retrace(function: Callable[..., Any], rewrites: dict[Any, Any], examples: list[Tensor]) -> GraphModule:
    with torch.no_grad():
        return make_fx(lambda *inputs: function(*inputs), rewrites, "fake", _allow_non_fake_inputs=True)(*examples)


def _narrow_products(graph: GraphModule) -> None:
    """Compute only the columns that are used: of a critic's gradient for [s, a], an actor needs only the part for a."""
    for node in list(graph.graph.find_nodes(op="call_function", target=aten.slice.Tensor)):
        product, *rest = node.args
        dim, *bounds = rest or [0]
        if getattr(product, "target", None) is aten.mm.default and len(product.users) == 1 and dim in (1, -1):
            with graph.graph.inserting_before(product):
                columns = graph.graph.call_function(aten.slice.Tensor, (product.args[1], 1, *bounds))
            product.update_arg(1, columns)
            node.replace_all_uses_with(product)
            graph.graph.erase_node(node)
    graph.recompile()


@cache
def _cpu_rewrites() -> dict[Any, Callable[..., Any]]:
    # The compiler has a scalar and a vector form of tanh, exp and log, which differ in the last bit, and its choice
    # depends on the stack's axis. With these rewrites a run nearly always gets the same bits alone as in a stack.
    table: dict[Any, Any] = {op.default: _via_double(op) for op in (aten.exp, aten.log, aten.log1p)}
    return table | {
        aten.tanh.default: tanh,
        aten.var_mean.correction: _var_mean,
        aten.addmm.default: _addmm,
        aten.mm.default: _product,
        aten.bmm.default: _product,
    }


def _via_double(op: Any) -> Callable[[Tensor], Any]:
    def rewritten(x: Tensor) -> Any:
        whole_vectors = x.dim() > 1 and x.shape[-1] % 32 == 0  # these get the vector form in any case
        return op(x.double()).float() if x.dtype == torch.float32 and not whole_vectors else NotImplemented

    return rewritten


def _var_mean(x: Tensor, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    """Two passes over a row that is in the cache are quicker than the compiler's one, which divides at each element."""
    if correction != 0 or not keepdim:
        return NotImplemented
    mean = x.mean(dim, keepdim=True)
    return (x - mean).square().mean(dim, keepdim=True), mean


def tanh(x: Tensor) -> Any:
    """Lambert's continued fraction x / (1 + x^2 / (3 + x^2 / ...)), multiplied out. Within 5e-7, and faster too."""
    if x.dtype != torch.float32:
        return NotImplemented
    above, below = Polynomial([0.0]), Polynomial([1.0])
    for odd in range(27, 0, -2):
        above, below = below, odd * below + Polynomial([0, 1]) * above
    x = x.clamp(-9, 9)
    square = x * x

    def value(polynomial: Polynomial) -> Any:
        *rest, total = (polynomial.coef / below.coef[0]).tolist()
        for coefficient in reversed(rest):
            total = square * total + coefficient
        return total

    return _dense((x * value(above) / value(below)).clamp(-1, 1))


def _product(a: Tensor, b: Tensor) -> Any:
    rows, inner, columns = *a.shape[-2:], b.shape[-1]
    thin = min(rows, columns) <= THIN or inner < THIN or rows * inner * columns <= TINY
    if a.dtype != torch.float32 or (rows <= THIN and inner * columns >= LARGE):
        return NotImplemented
    if not thin:
        small = SMALL if torch.cpu.get_capabilities().get("avx512_f") else SMALL_AVX2
        return tiled_product(a, b) if is_amd() and rows * inner * columns <= small else NotImplemented
    if 1 in (rows, inner, columns):
        return (a.unsqueeze(-1) * b.unsqueeze(-3)).sum(-2)
    # The loop is vectorised along a long axis, which must be contiguous: the small operand is copied to make it so.
    if columns > THIN:
        return _dense((a.unsqueeze(-1) * _dense(b).unsqueeze(-3)).sum(-2))
    if a.stride(-1) == 1:
        return _dense((a.unsqueeze(-2) * _dense(b.mT).unsqueeze(-3)).sum(-1))
    return _dense((b.unsqueeze(-1) * a.mT.unsqueeze(-2)).sum(-3)).mT.contiguous()


def tiled_product(a: Tensor, b: Tensor) -> Any:
    """One sum for each of several neighbouring rows. The compiler fuses them into a loop that keeps all in registers.

    That runs near the peak where additions have units of their own, as on AMD, and has no library's cost per call.
    """
    tile = next((rows for rows in TILES if a.shape[-2] % rows == 0), None)
    if not tile:
        return NotImplemented
    a, b = _dense(a) if a.stride(-1) == 1 else _dense(a.mT).mT, _dense(b)
    sums = [(rows.unsqueeze(-1) * b.unsqueeze(-3)).sum(-2) for rows in a.unflatten(-2, (-1, tile)).unbind(-2)]
    return _dense(torch.cat(sums, -1)).view(*a.shape[:-1], -1)


def _dense(x: Tensor) -> Tensor:
    """Make the compiler store x in row order, where it would otherwise recompute it at each use."""
    return inductor_prims.force_stride_order(x, torch.empty(x.shape, device="meta").stride()) if x.dim() else x


def _addmm(bias: Tensor, a: Tensor, b: Tensor) -> Tensor:
    # The sum then fuses with the activation, where addmm would first copy the bias into every row.
    return torch.mm(a, b) + bias
