"""Resolves each `auto`: a workload and the hardware give a setup.

What can change a result never follows from a timing. Where environments and evaluations run cannot, so that may.
"""

import math
from dataclasses import dataclass

import torch

from rlrun.agents.agent import Agent, Workload
from rlrun.config.schema import Config
from rlrun.engine.hardware import Hardware
from rlrun.envs.trial import Findings
from rlrun.errors import ConfigError

# Sizes of an update, in trained weights times batch rows. Two layers of 256 and a batch of 256 make 36 million.
HEAVY = 8e6  # from here, matrix products outweigh overheads: threads and a GPU pay, and stacking stops paying
HUGE = 1e8  # from here, threads pay even where updates are few beside the environments' steps
ONEDNN = 1e6  # from here, oneDNN's faster products make up for its slower calls in a compiled step
MAX_THREADS = 4
# Seconds that compiling saves per call, against what a compilation costs when it is not cached.
SAVED_PER_UPDATE, SAVED_PER_ACTION, COMPILING = 1.3e-3, 5e-5, 12
HANDOVER = 5000  # what a worker costs in each step, in empty calls: like the step, it is slower on a slow machine
STARTING = 0.1  # seconds that it costs at the start
EVALUATING = 5  # seconds, from which a user's environment is evaluated in another process


@dataclass
class Setup:
    device: str
    precision: str
    compile: bool
    torch_threads: int
    shares: list[int]  # the environments that each worker steps
    in_turn: bool  # whether workers wait for an update, which uses their cores
    threads: int  # cores in all
    evaluator: bool  # whether another process evaluates while training goes on
    heavy: bool
    onednn: bool
    why_eager: str = ""
    why_cpu: str = ""

    def apply(self, agent: Agent) -> None:
        agent.move_to(torch.device(self.device))
        for layer in agent.roundable_layers():
            layer.bf16 = self.precision == "bf16"


def resolve(config: Config, work: Workload, env: Findings, hardware: Hardware) -> Setup:
    size = work.weights * work.rows
    heavy = work.images or (size >= HEAVY and size * work.rate >= HEAVY / 8)  # large updates, and frequent
    device, why_cpu = _device(config.device, heavy, hardware)

    precision = config.precision
    if precision == "auto":
        gains = work.width >= 256 and work.rows >= 128 and device == "cpu" and hardware.has_bf16()
        precision = "bf16" if config.bf16_safe and gains else "fp32"

    rounds = config.steps / work.n_envs
    obstacle = "" if config.compile is False else _obstacle(device, hardware)
    if config.compile is True and obstacle:
        raise ConfigError(f"compile=true is not possible: {obstacle}. Use compile=false.")
    short = work.updates * SAVED_PER_UPDATE + rounds * SAVED_PER_ACTION < COMPILING
    why_eager = (obstacle or "the run is too short to win back compiling" * short) * (config.compile == "auto")
    compiled = not why_eager if config.compile == "auto" else config.compile

    cores = hardware.cores() if config.threads == "auto" else config.threads
    updates = work.rate * work.n_envs * work.overlaps  # that run beside each step of the environments
    few = 0 < updates <= max(1, work.n_envs / 4)  # then the other cores gain more from stepping meanwhile
    threaded = heavy and device == "cpu" and not (few and size < HUGE and not work.images)
    if config.threads == "auto":
        torch_threads = min(cores, MAX_THREADS) if threaded else 1
    else:
        torch_threads = cores if threaded or work.n_envs == 1 else 1
    shares: list[int] = []
    in_turn = 1 < torch_threads >= cores - 1
    if env.movable and work.n_envs > 1 and cores > 1:
        each = (1e-4 if compiled else 1e-3) + 5 * size * hardware.product_seconds() / torch_threads * (device == "cpu")
        spare = cores - 1 if in_turn else cores - torch_threads
        learning, handover = 0 if in_turn else updates * each, HANDOVER * hardware.call_seconds()
        shares, saved = share_out(work.n_envs, env.step_seconds, handover, learning, spare)
        shares = shares if config.threads != "auto" or saved * rounds > STARTING + 2 * env.seconds else []
    threads = min(cores, torch_threads + len(shares)) if config.threads == "auto" else cores

    # A worker's core is idle much of the time. With stop_at_return, training must wait for each evaluation anyway.
    idle = config.threads == "auto" and cores > torch_threads and device == "cpu"
    meanwhile = 0 < config.eval.every < config.steps and config.stop_at_return is None
    playing = (
        config.steps / max(1, config.eval.every) * config.eval.episodes * (env.episode_limit or 100) * env.step_seconds
    )
    evaluator = idle and meanwhile and env.movable and (env.known or playing > EVALUATING)
    onednn = device == "cpu" and (heavy or (compiled and size >= ONEDNN))
    return Setup(
        device,
        precision,
        compiled,
        torch_threads,
        shares,
        in_turn,
        threads,
        evaluator,
        heavy,
        onednn,
        why_eager,
        why_cpu,
    )


def share_out(n: int, step: float, handover: float, learning: float, most: int) -> tuple[list[int], float]:
    """The environments for each of at most `most` workers, and the seconds that this saves in a step of all n.

    The main process steps the rest, after `learning` seconds. Each worker costs it `handover` seconds.
    """

    def seconds(workers: int, each: int) -> float:
        return max(learning + max(0, n - workers * each) * step, each * step) + workers * handover

    step = min(step, 1.0)  # it is infinite where it has not been timed
    options = [(w, each) for w in range(1, min(most, n) + 1) for each in range(n // (w + 1) or 1, math.ceil(n / w) + 1)]
    workers, each = min(options, key=lambda option: seconds(*option), default=(0, 0))
    if seconds(workers, each) > 0.92 * seconds(0, 0):
        return [], 0.0
    return [share for i in range(workers) if (share := min(each, n - i * each)) > 0], seconds(0, 0) - seconds(
        workers, each
    )


def _device(wanted: str, heavy: bool, hardware: Hardware) -> tuple[str, str]:
    if wanted == "auto":
        if not (heavy and hardware.devices("cuda")):
            return "cpu", ""
        return ("cpu", f"The GPU is not used: {fault}") if (fault := hardware.gpu_fault()) else ("cuda", "")
    kind, _, index = wanted.partition(":")
    if int(index or 0) >= (count := hardware.devices(kind)):
        raise ConfigError(f"device={wanted}: torch finds {count or 'no'} {kind} devices here. Use device=cpu.")
    return wanted, ""


def _obstacle(device: str, hardware: Hardware) -> str:
    if device == "mps":
        return "rlrun does not compile for this platform"
    return hardware.compiler_fault() if device == "cpu" else ""  # a CUDA graph needs no compiler
