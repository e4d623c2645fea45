"""What this machine offers, and torch's settings for it."""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import torch

from rlrun.errors import first_line
from rlrun.system import resources
from rlrun.system.processes import call_apart, context


class Hardware:
    """Each fact is found out only if it is asked for."""

    def cores(self) -> int:
        share = os.environ.get("OMP_NUM_THREADS", "")  # by which Ray and joblib give a job its share
        return min(resources.cores(), int(share)) if share.isdigit() and int(share) else resources.cores()

    def devices(self, kind: str) -> int:
        return torch.cuda.device_count() if kind == "cuda" else int(kind == "cpu" or torch.backends.mps.is_available())

    def gpu_fault(self) -> str:
        return _gpu_fault()

    def gpu_memory(self) -> list[int]:
        return [torch.cuda.get_device_properties(i).total_memory for i in range(torch.cuda.device_count())]

    def has_bf16(self) -> bool:
        return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))

    def compiler_fault(self) -> str:
        if sys.platform == "win32":
            return "rlrun does not compile for this platform"
        return "" if compiler_version() else f"there is no C++ compiler ({_compiler()})"

    def product_seconds(self) -> float:
        """For one multiplication in a matrix product, on one core."""
        x, best = torch.ones(192, 192), 1.0
        with torch_settings(threads=1, onednn=True):
            for _ in range(4):
                started = time.perf_counter()
                x @ x
                best = min(best, time.perf_counter() - started)
        return best / 192**3

    def call_seconds(self) -> float:
        """For one call of a Python function that does nothing."""
        return min(timeit.repeat(lambda: None, number=1000, repeat=5)) / 1000


def compiler_version() -> str:
    return _version(_compiler())


def _compiler() -> str:
    return os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++")


@cache
def _version(compiler: str) -> str:
    """Empty unless it runs: without Xcode's tools, Apple's clang++ only offers to install them."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run([compiler, "--version"], capture_output=True, check=True, timeout=20).stdout.hex() or "?"
    return ""


@cache
def _gpu_fault() -> str:
    """torch reports a GPU also where it has no kernels for it, so one must first learn a little as the CPU does."""
    try:
        return "" if call_apart(_gpu_agrees, how=context(may_fork=False)) else "its results differ from the CPU's"
    except Exception as error:
        return first_line(error)


def _gpu_agrees() -> bool:
    def gradient(device: str) -> torch.Tensor:
        x = torch.linspace(-1, 1, 4096).reshape(1, 1, 64, 64).to(device).requires_grad_()
        (torch.conv2d(x, x[..., :3, :3], padding=1).tanh() @ x).square().mean().backward()
        return x.grad.cpu()  # type: ignore[union-attr]

    with on_device("cuda"):
        return torch.allclose(gradient("cuda"), gradient("cpu"), rtol=1e-2, atol=1e-4)


@contextmanager
def on_device(device: str) -> Iterator[None]:
    with ExitStack() as stack:
        if device.startswith("cuda"):
            stack.enter_context(torch.cuda.device(device))
            stack.enter_context(torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False))
        yield


def is_amd() -> bool:
    return "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")


@contextmanager
def torch_settings(threads: int, onednn: bool) -> Iterator[None]:
    """With `onednn`, fp32 matrix products go to oneDNN where that is faster than torch's default, MKL."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with _products("bf16" if onednn and _onednn_is_exact_and_faster() else "none"):
            yield
    finally:
        torch.set_num_threads(before)


def uses_onednn() -> bool:
    return bool(_matmul().fp32_precision == "bf16")


def _matmul() -> Any:
    return torch.backends.mkldnn.matmul  # type: ignore[attr-defined]


@contextmanager
def _products(precision: str) -> Iterator[None]:
    before, _matmul().fp32_precision = _matmul().fp32_precision, precision
    try:
        yield
    finally:
        _matmul().fp32_precision = before


@cache
def _onednn_is_exact_and_faster() -> bool:
    """MKL runs at half speed on AMD's processors. The one switch that sends torch.mm to oneDNN also permits it to round
    to bf16, which it does only where there are AMX tiles. This checks that all 24 bits do survive."""
    if not (is_amd() and torch.cpu.get_capabilities().get("avx512_bf16")):  # without that, the switch does nothing
        return False
    with _products("bf16"):
        x = torch.full((256, 256), 1 + 2**-23)
        return torch.equal(x @ torch.eye(256), x)
