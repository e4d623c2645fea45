"""On a GPU, runs give the CPU's results up to rounding. Skipped where there is none."""

import json
from pathlib import Path

import pytest
import torch
from helpers import ALGORITHMS, broken_and_resumed, cli, jobs, parts, small, stored, summary, tiny, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

GENERAL = "algo=ddpg env=Hopper algo.hidden=[32,32] algo.warmup_steps=48 algo.batch_size=16 eval.episodes=2"
OWN = "algo.actor_net=own.Regularised algo.critic_net=own.Regularised"
CASES = {algo: tiny("Walk", algo) for algo in ALGORITHMS} | {
    "general": GENERAL,
    "online": f"{tiny('Walk', 'reinforce')} algo.update=online algo.weight=advantage",
    "images": f"{small('ddpg')} env=tiny:AnySpace env.kwargs.observes=mixed steps=60",
    "prioritized": f"{tiny('Walk', 'dqn')} algo.replay=prioritized",
    "hindsight": f"{tiny('Slide', 'sac')} algo.replay=her",
    "masks": f"{small('ppo')} env=tiny:Board",
}


def assert_close(a, b):
    first, second = ({key: x.cpu() for key, x in stored(folder)["weights"].items()} for folder in (a, b))
    torch.testing.assert_close(first, second, atol=5e-4, rtol=1e-2)


def assert_compiled_on_gpu(folder):
    assert summary(folder)["device"] == "cuda" and "eagerly" not in Path(folder, "rlrun.log").read_text()


@pytest.mark.parametrize("case", CASES)
def test_eager_and_compiled_runs_match_the_cpus(case):
    common = "steps=110 threads=1", CASES[case]
    cpu, compiled = train(*common, "device=cpu"), train(*common, "device=cuda compile=true")
    assert_compiled_on_gpu(compiled.dir)
    assert_close(cpu.dir, compiled.dir)
    assert_close(cpu.dir, train(*common, "device=cuda compile=false").dir)


@pytest.mark.parametrize("case", [GENERAL, f"{tiny('Walk', 'ddpg')} algo.n_envs=2 {OWN}"], ids=["general", "dropout"])
def test_a_run_resumes_on_the_gpu_and_on_the_cpu(case):
    resumed, unbroken = broken_and_resumed(case, "device=cuda compile=true steps=160 checkpoint.every=80", at=120)
    assert_compiled_on_gpu(resumed)
    assert_close(resumed, unbroken)


def test_a_gpus_run_is_scored_and_continued_where_there_is_none():
    cli(f"{GENERAL} device=cuda steps=160 hydra.run.dir=run")
    score, hidden = summary("run")["eval_return"], {"CUDA_VISIBLE_DEVICES": ""}
    assert json.loads(cli("eval run --episodes 2 --json", env=hidden))["mean"] == pytest.approx(score, rel=0.05)
    cli("resume run steps=240 device=cpu", env=hidden)
    assert summary("run")["steps"] == 240


def test_a_stack_with_workers_matches_its_runs_on_the_cpu():
    common = f"{GENERAL} steps=160"
    cli(f"-m {common} device=cuda compile=true threads=2 seed=0,1 algo.actor_lr=1e-3,3e-3 hydra.sweep.dir=sweep")
    assert_compiled_on_gpu(last := jobs()[-1])
    assert summary(last)["stacked"] == 4
    assert_close(last, train(common, "device=cpu seed=1 algo.actor_lr=3e-3").dir)


def test_without_triton_torchs_own_kernels_are_captured(monkeypatch):
    monkeypatch.setattr(torch, "compile", None)
    compiled = train(GENERAL, "steps=160 device=cuda compile=true")
    assert_compiled_on_gpu(compiled.dir)
    assert_close(compiled.dir, train(GENERAL, "steps=160 device=cpu").dir)


def test_the_gpu_passes_its_trial():
    assert parts("algo=ddpg env=Hopper tuned=samples").setup.device == "cuda"
