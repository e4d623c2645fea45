"""A compiled step gives eager's result or is not used, whatever the user's code does and whatever is in the cache."""

import random
import stat
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    assert_close,
    broken_and_resumed,
    cli,
    compiles,
    parts,
    same_weights,
    stacked,
    tiny,
    train,
)

import rlrun
from rlrun.agents import step
from rlrun.algorithms.ddpg import DDPG
from rlrun.engine import compile as compiler
from rlrun.engine.steps import Engine, StackFailed

SCALE = {"now": 1.0}


class Odd(DDPG):
    """Its step `shift` moves the actor's bias by what `trick` gives."""

    factor = 1.0

    def build(self):
        super().build()
        self.scale, self.table, self.loose, self.rng = 1.0, [1.0], torch.ones(()), np.random.default_rng(0)
        self.register_buffer("total", torch.zeros(()))

    @step
    def shift(self, x):
        self.actor.net[-1].bias.detach().add_(self.trick(x))
        return self.actor.net[-1].bias.detach().clone()

    def decay(self, x):
        self.scale *= 0.5
        return self.scale

    def rebind(self, x):
        self.total = self.total + 1
        return self.total


def put(holder, key):
    return lambda agent, i: (vars(agent) if holder is None else holder(agent)).__setitem__(key, i)


TRICKS = {  # what the step computes, what happens between two calls, and the words of the message
    "changes a number": (Odd.decay, None, "changes self.scale"),
    "appends": (lambda self, x: self.table.append(1) or len(self.table), None, "changes self.table"),
    "changes a loose tensor": (lambda self, x: self.loose.mul_(2), None, "changes self.loose"),
    "rebinds a buffer": (Odd.rebind, None, "replaces self.total"),
    "counts updates": (lambda self, x: self.updates, put(None, "updates"), "reads self.updates"),
    "reads the clock": (
        lambda self, x: self.steps,
        lambda agent, i: setattr(agent.clock, "steps", i),
        "reads self.steps",
    ),
    "reads a number": (lambda self, x: self.scale, put(None, "scale"), "reads scale"),
    "reads a class's number": (lambda self, x: self.factor, put(None, "factor"), "reads factor"),
    "reads a list": (lambda self, x: self.table[0], put(lambda agent: agent.table, 0), "reads table"),
    "reads a loose tensor": (lambda self, x: self.loose, lambda agent, i: agent.loose.fill_(i), "reads loose"),
    "reads a global": (lambda self, x: SCALE["now"], put(lambda _: SCALE, "now"), "reads SCALE"),
    "goes through numpy": (lambda self, x: float(x.numpy().sum()), None, ".numpy()"),
    "branches": (lambda self, x: 1.0 if x.sum() > 1 else 2.0, None, "compiling failed"),
    "draws from numpy": (lambda self, x: np.random.rand(), None, "np.random"),
    "draws from random": (lambda self, x: random.random(), None, "or random"),
    "draws from its own": (lambda self, x: self.rng.random(), None, "changes self.rng"),
    "draws behind the back": (lambda self, x: self.random.generator.random(), None, "self.random.generator"),
    "reads the time": (lambda self, x: float(time.time() > 0), None, "the time"),
}


def odd(seed=0):
    return parts(tiny("Walk", "ddpg"), f"algo._target_=test_fast_path.Odd seed={seed}").agent


@pytest.mark.parametrize("name", TRICKS)
def test_a_step_that_a_graph_cannot_hold_runs_eagerly_and_says_why(traced_only, monkeypatch, name):
    trick, between, words = TRICKS[name]
    monkeypatch.setattr(Odd, "trick", trick, raising=False)
    results, said = [], []
    for fast in False, True:
        agent, SCALE["now"] = odd(), 1.0
        np.random.seed(0), random.seed(0)
        if fast:
            Engine([agent], said.append, set(), False)
        for i in range(4):
            results.append(agent.shift(np.float32([i])).item())
            if between:
                between(agent, i + 2)
    assert results[:4] == results[4:] and len(said) == 1 and words in said[0]


def test_constants_and_torchs_own_draws_stay_on_the_fast_path(traced_only, monkeypatch):
    monkeypatch.setattr(
        Odd, "trick", lambda self, x: self.scale * torch.randn_like(x) + torch.rand(1) * SCALE["now"], raising=False
    )
    eager, fast, said, results = odd(), odd(), [], []
    Engine([fast], said.append, set(), False)
    for agent in eager, fast:
        torch.manual_seed(0)
        results.append([agent.shift(np.float32([i])).item() for i in range(3)])
    assert results[0] == results[1] and not said
    assert fast.shift(np.array(1, np.float32)).shape == (1,) and "change in shape" in said[0]


def test_runs_whose_constants_differ_do_not_share_a_graph(traced_only, monkeypatch):
    monkeypatch.setattr(Odd, "trick", lambda self, x: self.scale * x, raising=False)
    agents = odd(), odd(1)
    agents[1].scale = 2.0
    with pytest.raises(StackFailed, match="differs between the runs"):
        Engine(agents, print, set(), False).run_together(
            [lambda a=a: a.shift(np.float32([1])) for a in agents], torch.no_grad
        )


class Thaw(rlrun.Callback):
    every = 70

    def on_interval(self, run):
        run.agent.actor.requires_grad_(True)


def test_a_callback_that_thaws_a_layer_is_obeyed(traced_only):
    common = tiny("Walk", "ddpg"), "algo.freeze=[actor.net.0] steps=100 checkpoint.every=70"
    resumed, unbroken = broken_and_resumed(*common, "compile=true", at=90, callbacks="test_fast_path.Thaw")
    assert same_weights(resumed, unbroken) and "requires_grad" in (unbroken / "rlrun.log").read_text()
    assert_close(unbroken, train(*common, "callbacks=[test_fast_path.Thaw]").dir)


def test_a_network_with_dropout_and_batch_norm_compiles_stacks_and_resumes(lowered_or_compiled):
    nets = "algo.actor_net=own.Regularised algo.critic_net=own.FusedDropout algo.optimizer=adamw"
    common = f"{tiny('Levelled', 'ddpg')} {nets} algo.n_envs=2 steps=90 checkpoint.every=60"
    resumed, compiled = broken_and_resumed(common, "compile=true", at=80, callbacks="own.Harder")
    assert same_weights(resumed, compiled) and "eagerly" not in (compiled / "rlrun.log").read_text()
    assert_close(compiled, train(common, "callbacks=[own.Harder]").dir, 1e-4)
    members = (f"{common} callbacks=[own.Harder] seed={seed}" for seed in (1, 0))
    assert_close(stacked(*members)[1], compiled, 1e-4)


ACTING = tiny("Walk", "ppo"), "steps=20"  # too short for an update, so there is one step to compile


@compiles
def test_a_damaged_cache_is_rebuilt_and_a_read_only_one_is_used(monkeypatch):
    monkeypatch.setenv("RLRUN_CACHE", "cache")
    first = cli(f"{' '.join(ACTING)} compile=true hydra.run.dir=first", env={"RLRUN_START_METHOD": "spawn"})
    (library,) = Path("cache").glob("*.so")
    library.write_bytes(library.read_bytes()[:20_000])
    again = cli(f"{' '.join(ACTING)} compile=true hydra.run.dir=again")
    assert "Compiling" in first and "Compiling" in again and "eagerly" not in first + again
    monkeypatch.setattr(compiler, "FileLock", None)  # it must not write
    assert "ompiling" not in (train(*ACTING, "compile=true").dir / "rlrun.log").read_text()


@compiles
@pytest.mark.parametrize(
    "fault, words",
    [
        ("os.abort()", "killed by SIGABRT"),
        ("1 / 0", "ZeroDivisionError"),
        ("lambda xs: [xs[-1] * 0 + 9]", "differ from eager"),
    ],
)
def test_a_compiler_that_crashes_fails_or_lies_costs_one_line(monkeypatch, capsys, fault, words):
    monkeypatch.setenv("RLRUN_CACHE", "cache")
    monkeypatch.setattr("torch._inductor.aot_compile", lambda *args, **kwargs: "library")
    monkeypatch.setattr(compiler, "_load", lambda _: eval(fault, vars(compiler)))
    if sys.platform != "linux":
        pytest.skip("a spawned process would not see these stand-ins")
    run = train(*ACTING, "compile=true")
    assert words in capsys.readouterr().out and run.eval_return == train(*ACTING).eval_return


@compiles
def test_a_compiler_that_does_not_run_is_none(monkeypatch):
    stub = Path("clang++").absolute()
    stub.write_text("#!/bin/sh\nexit 1\n")
    stub.chmod(stat.S_IRWXU)
    monkeypatch.setenv("CXX", str(stub))
    assert "no C++ compiler" in parts("algo=ddpg env=Hopper").setup.why_eager


def test_torchs_own_switches_stay_readable_in_a_run():
    class Ask(rlrun.Callback):
        def on_evaluation(self, run, returns):
            self.answer = torch.get_float32_matmul_precision()

    rlrun.train(overrides=["steps=1"], callbacks=[ask := Ask()])
    assert ask.answer == "highest"
