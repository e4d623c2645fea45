"""Compiles a graph: to a shared library on the CPU, to a CUDA graph on a GPU. Neither is used before it has agreed with
eager mode. A library is built and first run in another process, where a crash costs nothing."""

import gc
import hashlib
import logging
import os
import platform
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor
from torch.fx import GraphModule

from rlrun.engine.hardware import compiler_version, torch_settings, uses_onednn
from rlrun.errors import Error
from rlrun.system.processes import Child, Died, answer_quietly, call_apart

Program = Callable[[], list[Tensor]]  # runs on the tensors that it was compiled with
Check = Callable[[list[Tensor], list[Tensor]], bool]  # of the inputs after one run, and the outputs

CPU_OPTIONS = {
    "pattern_matcher": False,  # it would put addmm back together
    "aot_inductor.precompile_headers": True,
    "compile_threads": 1,
    "size_asserts": False,  # they are slow to compile, and the inputs are the same tensors at every call
    "cpp.vec_isa_ok": True,  # spares torch's own slow probe, since every library is tried out anyway
}


def cache_folder() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("RLRUN_CACHE") or Path(shared, "rlrun")).absolute()


def compile_graph(
    graph: GraphModule, inputs: list[Tensor], stacked: bool, agrees: Check, announce: Callable[[], None]
) -> Program:
    """`announce` is called if the work will take a while."""
    if inputs[0].is_cuda:
        announce()
        return _capture(graph, inputs, stacked, agrees)
    with _library(_path(graph, inputs), graph, stacked, _trial(inputs, agrees), announce) as library:
        run = _load(library)
    return lambda: run(inputs)


def compile_ahead(graph: GraphModule, inputs: list[Tensor], stacked: bool, agrees: Check) -> Child | None:
    """Starts a process that fills the cache, where `compile_graph` will find the library or wait for it."""
    if inputs[0].is_cuda or (library := _path(graph, inputs)).exists():
        return None
    import torch._inductor.compile_fx  # once for all the children  # noqa: F401

    return Child(answer_quietly, _fill, library, graph, stacked, _trial([x.clone() for x in inputs], agrees))


def _fill(*arguments: Any) -> None:
    with _library(*arguments):
        pass


def _path(graph: GraphModule, inputs: list[Tensor]) -> Path:
    return cache_folder() / f"{_fingerprint(graph, inputs)}.so"


def _trial(inputs: list[Tensor], agrees: Check) -> tuple[Any, ...]:
    return inputs, agrees, torch.get_num_threads(), uses_onednn()


@contextmanager
def _library(
    library: Path,
    graph: GraphModule,
    stacked: bool,
    trial: tuple[Any, ...],
    announce: Callable[[], None] = lambda: None,
) -> Iterator[Path]:
    with ExitStack() as held:
        if not _works(library, trial):
            announce()
            try:
                library.parent.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=library.parent).close()
                held.enter_context(FileLock(library.with_suffix(".lock")))  # a sweep's jobs wait for the first
            except OSError:  # the cache is read-only
                library = Path(held.enter_context(tempfile.TemporaryDirectory()), library.name)
            if not _works(library, trial):
                # Built aside and moved, so that a killed run cannot leave half a library in the cache.
                with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
                    try:
                        os.replace(call_apart(_build, graph, stacked, scratch, *trial), library)
                    except Died as error:
                        raise Error(f"a trial process {error}") from None
        yield library


def _fingerprint(graph: GraphModule, inputs: list[Tensor]) -> str:
    """Everything that the library depends on. Numeric settings are inputs, so their values are not part of it."""
    layouts = [(x.shape, x.stride(), x.dtype) for x in inputs]
    machine = [torch.__version__, sys.platform, torch.get_num_threads(), sorted(torch.cpu.get_capabilities().items())]
    recipe = [Path(__file__).with_name("lower.py").read_text(encoding="utf-8"), CPU_OPTIONS]
    tools = [
        compiler_version(),
        os.confstr("CS_GNU_LIBC_VERSION") if "CS_GNU_LIBC_VERSION" in os.confstr_names else platform.release(),
    ]
    return hashlib.sha256(repr([content(graph), layouts, machine, recipe, tools]).encode()).hexdigest()[:32]


def content(graph: GraphModule) -> list[Any]:
    return [graph.code, *(getattr(graph, node.target).tolist() for node in graph.graph.nodes if node.op == "get_attr")]


def _load(library: Path | str) -> Callable[[list[Tensor]], list[Tensor]]:
    return torch._C._aoti.AOTIModelContainerRunnerCpu(str(library), 1).run  # type: ignore[call-arg]


def _works(library: Path, trial: tuple[Any, ...]) -> bool:
    with suppress(Exception):
        return library.exists() and bool(call_apart(_try_out, library, *trial))
    return False


def _try_out(library: Path | str, inputs: list[Tensor], agrees: Check, threads: int, onednn: bool) -> bool:
    with torch_settings(threads, onednn):
        copies = [x.clone() for x in inputs]
        return agrees(copies, _load(library)(copies))


def _build(graph: GraphModule, stacked: bool, scratch: str, inputs: list[Tensor], agrees: Check, *settings: Any) -> str:
    import torch._inductor

    from rlrun.engine.lower import lower

    gc.disable()  # this process is short-lived, and collecting would take a tenth of its time
    warnings.simplefilter("ignore")
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # it remarks on a missing GPU
    with torch_settings(*settings), torch.no_grad():
        options = {**CPU_OPTIONS, "aot_inductor.output_path": f"{scratch}/step.so"}
        examples = tuple(x.clone() for x in inputs)
        library = str(torch._inductor.aot_compile(lower(graph, inputs, stacked), examples, options=options))
    if not _try_out(library, inputs, agrees, *settings):
        raise Error("its results differ from eager mode's")
    return library


def _capture(graph: GraphModule, inputs: list[Tensor], stacked: bool, agrees: Check) -> Program:
    from rlrun.engine.lower import lower

    graph = lower(graph, inputs, stacked)
    try:
        return _record(torch.compile(graph, fullgraph=True, dynamic=False), inputs, agrees)
    except Exception:  # as where Triton finds no compiler, or no Python.h; torch's own kernels need neither
        return _record(graph, inputs, agrees)


def _record(function: Callable[..., Any], inputs: list[Tensor], agrees: Check) -> Program:
    with torch.no_grad(), torch.cuda.device(inputs[0].device):
        # Compile and warm up on copies, on a side stream as capturing requires.
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                copies = [x.clone() for x in inputs]
                if not agrees(copies, function(*copies)):
                    raise Error("its results differ from eager mode's")
        torch.cuda.current_stream().wait_stream(side)
        cuda_graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(cuda_graph):
            outputs = function(*inputs)

    def run() -> list[Tensor]:
        cuda_graph.replay()
        return [output.clone() for output in outputs]  # the next replay overwrites them

    return run
