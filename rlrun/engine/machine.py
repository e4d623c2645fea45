"""Resolves each `auto` from the config and the hardware, never from a timing, and sets torch up accordingly."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from rlrun import resources
from rlrun.agents import Agent
from rlrun.errors import ConfigError
from rlrun.nn.networks import InnerLinear, TwinQ

# Sizes of an update, in trained weights times batch rows. Two layers of 256 and a batch of 256 make 36 million.
HEAVY = 8e6  # from here, matrix products outweigh overheads: threads and a GPU pay, and stacking stops paying
ONEDNN = 1e6  # from here, oneDNN's faster products make up for its slower calls in a compiled step
MAX_THREADS = 4
ENVS_PER_CORE = 4
# Seconds that compiling saves per call, against what a compilation costs when it is not cached.
SAVED_PER_UPDATE, SAVED_PER_ACTION, COMPILING = 1.3e-3, 5e-5, 12


@dataclass
class Setup:
    device: str
    precision: str
    compile: bool
    threads: int  # cores in all
    helpers: int  # those of them that only step environments
    evaluator: bool  # whether a further core evaluates while training goes on
    heavy: bool
    onednn: bool
    why_eager: str = ""

    def apply(self, agent: Agent) -> None:
        agent.move_to(torch.device(self.device))
        for module in agent.modules():
            if isinstance(module, InnerLinear | TwinQ):
                module.bf16 = self.precision == "bf16"


def resolve(config: dict[str, Any], agent: Agent, updates: float, forkable: bool, slow_env: bool) -> Setup:
    """`forkable` says whether other processes may step the environments, and `slow_env` whether that can pay."""
    weights = sum(p.numel() for p in agent.parameters() if p.requires_grad)
    size = weights * agent.settings.get("batch_size", 0)
    rate = agent.settings.get("updates_per_step", updates / config["steps"])
    heavy = bool(agent.obs.image) or (size >= HEAVY and size * rate >= HEAVY / 8)  # large updates, and frequent
    device = _device(config["device"], heavy)
    threads = config["threads"]
    # Spare cores go to torch if the networks are the bottleneck, and otherwise to the environments.
    for_torch = heavy and device == "cpu"
    for_envs = max(1, agent.n_envs // ENVS_PER_CORE) if forkable and slow_env and not for_torch else 1
    cores = 0
    if threads == "auto":
        # Ray and joblib give a job its share of the cores through this variable.
        share = os.environ.get("OMP_NUM_THREADS", "")
        cores = min(resources.cores(), int(share)) if share.isdigit() and int(share) else resources.cores()
        threads = min(cores, MAX_THREADS if for_torch else for_envs)
    helpers = min(threads, for_envs) - 1
    idle_core = cores > threads - helpers  # a helper idles during every update
    # With stop_at_return, training must wait for each evaluation anyway.
    evaluates_meanwhile = 0 < config["eval"]["every"] < config["steps"] and config["stop_at_return"] is None
    evaluator = idle_core and forkable and device == "cpu" and evaluates_meanwhile

    precision = config["precision"]
    if precision == "auto":
        wide = min(agent.hidden, default=0) >= 256 and agent.settings.get("batch_size", 0) >= 128
        native = device == "cpu" and any(_cpu().get(name) for name in ("avx512_bf16", "amx_bf16"))
        precision = "bf16" if config["bf16_safe"] and wide and native else "fp32"

    saved = updates * SAVED_PER_UPDATE + config["steps"] / agent.n_envs * SAVED_PER_ACTION
    obstacle = _obstacle(device)
    if config["compile"] is True and obstacle:
        raise ConfigError(f"compile=true is not possible: {obstacle}. Use compile=false.")
    why_eager = obstacle or ("the run is too short to win back compiling" if saved < COMPILING else "")
    compiled = not why_eager if config["compile"] == "auto" else config["compile"]
    onednn = heavy or (compiled and size >= ONEDNN)
    why_eager *= config["compile"] == "auto"
    return Setup(device, precision, compiled, threads, helpers, evaluator, heavy, onednn, why_eager)


def _device(wanted: str, heavy: bool) -> str:
    if wanted == "auto":
        return "cuda" if heavy and torch.cuda.is_available() else "cpu"
    count = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    kind, _, index = wanted.partition(":")
    if int(index or 0) >= count[kind]:
        raise ConfigError(f"device={wanted}: torch finds {count[kind] or 'no'} {kind} devices here. Use device=cpu.")
    return wanted


def _obstacle(device: str) -> str:
    if device == "mps" or sys.platform == "win32":
        return "rlrun does not compile for this platform"
    compiler = os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++")
    return "" if shutil.which(compiler) else f"there is no C++ compiler ({compiler})"


def _cpu() -> Any:
    return torch.cpu.get_capabilities()


def is_amd() -> bool:
    return "AMD" in _cpu().get("cpu_name", "")


@contextmanager
def torch_settings(threads: int, onednn: bool) -> Iterator[None]:
    """With `onednn`, fp32 matrix products go to oneDNN where that is faster than torch's default, MKL."""
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before = torch.get_num_threads(), matmul.fp32_precision
    torch.set_num_threads(threads)
    matmul.fp32_precision = "bf16" if onednn and _onednn_is_exact_and_faster() else "ieee"
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        matmul.fp32_precision = before[1]


@cache
def _onednn_is_exact_and_faster() -> bool:
    """MKL runs at half speed on AMD's processors. The one switch that sends torch.mm to oneDNN also permits it to round
    to bf16, which it does only where there are AMX tiles. This checks that all 24 bits do survive."""
    if not is_amd():
        return False
    torch.backends.mkldnn.matmul.fp32_precision = "bf16"  # type: ignore[attr-defined]
    x = torch.full((256, 256), 1 + 2**-23)
    return torch.equal(x @ torch.eye(256), x)
