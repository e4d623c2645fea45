"""Compiles a graph: to a shared library on the CPU, to a CUDA graph on a GPU."""

import hashlib
import logging
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from filelock import FileLock
from torch import Tensor
from torch.fx import GraphModule

from rlrun.engine.lower import lower

Program = Callable[[], list[Tensor]]  # runs on the tensors that it was compiled with

CPU_OPTIONS = {
    "pattern_matcher": False,  # it would put addmm back together
    "aot_inductor.precompile_headers": True,
}


def cache_folder() -> Path:
    return Path(
        os.environ.get("RLRUN_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rlrun")
    )


def compile_graph(graph: GraphModule, inputs: list[Tensor], stacked: bool, announce: Callable[[], None]) -> Program:
    """`announce` is called if the work will take a while."""
    if inputs[0].is_cuda:
        announce()
        return _capture(lower(graph, inputs, stacked), inputs)
    folder = cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    library = folder / f"{_fingerprint(graph, inputs)}.so"
    with FileLock(library.with_suffix(".lock")):  # jobs of a sweep wait for the first of them to compile
        if not library.exists():
            announce()
            _build(lower(graph, inputs, stacked), inputs, library)
    run = torch._C._aoti.AOTIModelContainerRunnerCpu(str(library), 1).run  # type: ignore[call-arg]
    return lambda: run(inputs)


def _fingerprint(graph: GraphModule, inputs: list[Tensor]) -> str:
    """Everything that the library depends on. Numeric settings are inputs, so their values are not part of it."""
    constants = [getattr(graph, node.target).tolist() for node in graph.graph.nodes if node.op == "get_attr"]
    layouts = [(x.shape, x.stride(), x.dtype) for x in inputs]
    machine = [torch.__version__, sys.platform, torch.get_num_threads(), sorted(torch.cpu.get_capabilities().items())]
    recipe = [Path(__file__).with_name("lower.py").read_text(encoding="utf-8"), CPU_OPTIONS]
    return hashlib.sha256(repr([graph.code, constants, layouts, machine, recipe]).encode()).hexdigest()[:32]


def _build(graph: GraphModule, inputs: list[Tensor], library: Path) -> None:
    import torch._inductor

    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # it remarks on a missing GPU
    # Built aside and moved, so that a killed run cannot leave half a library in the cache.
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch, torch.no_grad():
        options = {**CPU_OPTIONS, "aot_inductor.output_path": f"{scratch}/step.so"}
        built = torch._inductor.aot_compile(graph, tuple(x.clone() for x in inputs), options=options)
        os.replace(str(built), library)


def _capture(graph: GraphModule, inputs: list[Tensor]) -> Program:
    compiled = torch.compile(graph, fullgraph=True, dynamic=False)
    with torch.no_grad(), torch.cuda.device(inputs[0].device):
        # Compile and warm up on copies, on a side stream as capturing requires.
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            copies = [x.clone() for x in inputs]
            for _ in range(3):
                compiled(*copies)
        torch.cuda.current_stream().wait_stream(side)
        cuda_graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(cuda_graph):
            outputs = compiled(*inputs)

    def run() -> list[Tensor]:
        cuda_graph.replay()
        return outputs

    return run
