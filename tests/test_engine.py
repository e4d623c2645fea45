"""The fast path gives eager's results."""

import numpy as np
import pytest
import torch
from helpers import assert_close, cli, compiles, parts, same_weights, small, stacked, stored, summary, tiny, train
from torch.fx.experimental.proxy_tensor import make_fx

import rlrun
from rlrun.engine import hardware
from rlrun.engine.compile import compile_graph
from rlrun.engine.hardware import Hardware, torch_settings
from rlrun.engine.lower import tanh
from rlrun.errors import ConfigError, Interrupted
from rlrun.system import resources

WALKING = "algo.layer_norm=true algo.expectile=0.2 algo.pre_tanh_penalty=1 algo.n_step=3 algo.target_noise=0.2"
CASES = {
    "ddpg": f"{small('ddpg')} env=Hopper {WALKING} algo.noise=ou algo.critic_l2=0.01 algo.normalize_obs=true",
    "td3": f"{small('td3')} env=tiny:AnySpace env.kwargs={{observes:mixed,acts:tuple}}",
    "sac": tiny("Walk", "sac"),
    "dqn": tiny("Walk", "dqn") + " algo.target_every=3",
    "ppo": tiny("Walk", "ppo"),
    "a2c": f"{small('a2c')} env=CartPole",
    "reinforce": tiny("Walk", "reinforce") + " algo.update=online algo.weight=advantage",
}


@pytest.mark.parametrize("algo", [pytest.param(algo, marks=[compiles] * (algo == "ddpg")) for algo in CASES])
def test_compiled_matches_eager_and_resumes_exactly(algo, request):
    if algo != "ddpg":
        request.getfixturevalue("lowered_or_compiled")
    common = CASES[algo], "steps=110 threads=1"
    eager, compiled = train(*common, "compile=false"), train(*common, "compile=true")
    assert "eagerly" not in (compiled.dir / "rlrun.log").read_text()
    assert compiled.summary["compile"] and compiled.summary["updates"] > 1
    assert_close(eager.dir, compiled.dir, 2e-5)
    with pytest.raises(Interrupted):
        train(*common, "compile=true time_limit=0.001 hydra.run.dir=broken")
    rlrun.resume("broken", ["time_limit=null"])
    assert same_weights(compiled.dir, "broken")


@pytest.mark.parametrize("algo", ["td3", "sac", "dqn", "a2c", "ppo", "trpo"])
def test_every_other_algorithm_stacks(algo, lowered_or_compiled):
    common = f"{tiny('Walk', algo)} steps=100"
    _, second = stacked(f"{common} algo.critic_lr=1e-3", f"{common} seed=1 algo.critic_lr=2e-3")
    assert_close(second, train(common, "seed=1 algo.critic_lr=2e-3").dir, 1e-4)


@compiles
def test_a_stack_equals_its_runs_made_separately(capsys):
    common = f"{CASES['ddpg']} steps=110 compile=true"
    cli(f"-m {common} seed=0,1 algo.actor_lr=1e-3,1e-2 algo.gamma=0.9 hydra.launcher.cores=1 hydra.sweep.dir=sweep")
    train(common)
    capsys.readouterr()
    for number, (seed, rate) in enumerate([(0, 0.001), (0, 0.01), (1, 0.001), (1, 0.01)]):
        member = f"sweep/{number}_seed={seed},actor_lr={rate}"
        alone = train(common, f"seed={seed} algo.actor_lr={rate} algo.gamma=0.9")
        assert summary(member)["stacked"] == 4
        assert_close(member, alone.dir, 2e-5)
    assert "Compiling" not in capsys.readouterr().out  # a new seed or rate reuses the code
    assert_close(rlrun.resume(member, ["steps=160"]).dir, rlrun.resume(alone.dir, ["steps=160"]).dir, 2e-5)


@compiles
def test_a_diverging_member_harms_no_other():
    common = f"{CASES['ddpg']} steps=110 compile=true"
    output = cli(f"-m {common} algo.critic_lr=1e30,1e-3 seed=0,1 hydra.launcher.cores=1 hydra.sweep.dir=sweep", code=1)
    assert output.count("FAILED") == 2
    assert_close("sweep/3_critic_lr=0.001,seed=1", train(common, "algo.critic_lr=1e-3 seed=1").dir, 2e-5)


def test_bf16_rounds_a_little_and_only_inside(lowered_or_compiled):
    common = "algo=ddpg tuned=false env=tiny:Walk algo.hidden=[64,64] algo.warmup_steps=50 steps=55 eval.episodes=1"
    exact, eager = train(common, "precision=fp32"), train(common, "precision=bf16")
    assert not same_weights(exact.dir, eager.dir)
    assert_close(exact.dir, eager.dir, 5e-3)
    assert_close(eager.dir, train(common, "precision=bf16 compile=true").dir, 5e-3)
    assert all(x.dtype == torch.float32 for x in stored(eager.dir)["weights"].values())


@pytest.mark.parametrize("rounds", [False, True])
def test_onednn_is_used_only_where_it_keeps_all_of_fp32(monkeypatch, rounds):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": "AMD", "avx512_bf16": True})
    monkeypatch.setattr(hardware, "_onednn_is_exact_and_faster", hardware._onednn_is_exact_and_faster.__wrapped__)
    monkeypatch.setattr(
        torch.Tensor, "__matmul__", lambda a, b: (a.bfloat16() if rounds else a).double().mm(b.double()).float()
    )
    with torch_settings(threads=1, onednn=True):
        assert hardware.uses_onednn() != rounds
    assert not hardware.uses_onednn()


@compiles
@pytest.mark.parametrize("stack", [(), (3,)])
def test_tiled_products_are_exact_for_any_layout_and_size(stack, monkeypatch):
    def products(x, w, odd):
        y = (x @ w.T).relu()
        return [y, y.T @ x, y @ w, odd @ w.T]  # forward, both gradients, and rows that no tile divides

    monkeypatch.setattr("rlrun.engine.lower.is_amd", lambda: True)
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randint(-3, 4, (*stack, rows, 23), generator=generator).float() for rows in (100, 72, 97)]
    graph = make_fx(products)(*(x[0] if stack else x for x in inputs))
    results = compile_graph(graph, inputs, bool(stack), lambda *_: True, lambda: None)()
    expected = (torch.vmap(products) if stack else products)(*inputs)
    assert [x.tolist() for x in results] == [x.tolist() for x in expected]  # small whole numbers do not round


def test_the_compiled_tanh_is_accurate():
    x = torch.linspace(-20, 20, 100_001)
    assert (tanh(x) - x.double().tanh()).abs().max() < 5e-7 and tanh(torch.tensor([np.nan])).isnan()


@compiles
def test_short_runs_and_machines_with_no_compiler_run_eagerly(monkeypatch):
    assert "too short" in parts("algo=ddpg env=Hopper steps=2000").setup.why_eager
    assert parts("algo=ddpg env=Hopper").setup.compile
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert "no C++ compiler" in parts("algo=ddpg env=Hopper").setup.why_eager
    with pytest.raises(ConfigError, match="compile=true is not possible"):
        parts("compile=true")


def test_auto_takes_a_gpu_only_for_large_work_and_after_a_trial(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(ConfigError, match="device=cuda: torch finds no cuda"):
        parts("device=cuda")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    if not torch.cuda.is_available():  # so it stands for one that torch has no kernels for
        refused = parts("algo=ddpg env=Hopper")
        assert refused.setup.device == "cpu" and refused.notes[0].startswith("The GPU is not used")
    monkeypatch.setattr(Hardware, "gpu_fault", lambda _: "")
    monkeypatch.setenv("CXX", "no-such-compiler")
    setup = parts("algo=ddpg env=Hopper").setup
    assert setup.device == "cuda" and setup.compile and not setup.onednn
    assert parts("algo=ddpg env=Pendulum").setup.device == parts("algo=ppo env=Hopper").setup.device == "cpu"


@pytest.mark.parametrize("rate, threads", [(0.125, 1), (0.25, 1), (1, 2)])
def test_where_updates_are_few_the_second_core_is_left_to_the_environments(rate, threads, monkeypatch):
    monkeypatch.setattr(Hardware, "cores", lambda _: 2)
    assert parts(f"algo=ddpg env=Hopper device=cpu algo.updates_per_step={rate}").setup.torch_threads == threads


@pytest.mark.parametrize("own, precision", [("", "bf16"), ("algo.hidden=[128,128]", "fp32")])
def test_a_narrow_actor_does_not_keep_a_wide_critic_from_bf16(own, precision, monkeypatch):
    monkeypatch.setattr(Hardware, "has_bf16", lambda _: True)
    assert parts("algo=ddpg env=HalfCheetah device=cpu", own).setup.precision == precision


def test_a_containers_limits_are_respected(monkeypatch, tmp_path):
    (tmp_path / "cpu.max").write_text("100000 100000\n")
    (tmp_path / "memory.max").write_text("2000000000\n")
    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    assert (parts("algo=ddpg env=Hopper").setup.threads, resources.memory()) == (1, 2e9)
