"""A run is never lost, and a resumed one equals an unbroken one."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tiny as environments
import torch
from helpers import (
    ALGORITHMS,
    OFF_POLICY,
    WINDOWS,
    cli,
    curve,
    posix,
    replayed,
    same_weights,
    small,
    start,
    stored,
    summary,
    tiny,
    train,
    wait_for,
    write,
)

import rlrun
from rlrun.errors import ConfigError, Error
from rlrun.runs.folder import locked


def demanding(algo):
    """With a schedule, statistics, parallel environments, and a buffer that wraps."""
    own = "algo.buffer_size=40 algo.n_step=3" * (algo in OFF_POLICY)
    common = "algo.n_envs=3 algo.normalize_obs=true algo.schedule.critic_lr.to=0 algo.schedule.actor_lr.to=0"
    common = common.rpartition(" ")[0] if algo in ("dqn", "trpo") else common
    return f"{tiny('Faulty', algo)} {own} {common} steps=400 eval.every=50 log_every=20 checkpoint.every=100"


def same_curves(a, b):
    return all(curve(a, tag) == curve(b, tag) != [] for tag in ("train/return", "eval/return", "train/length"))


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_resuming_after_an_error_equals_not_stopping(algo, monkeypatch):
    unbroken = train(demanding(algo))
    with pytest.raises(RuntimeError, match="the simulator broke"):
        train(demanding(algo), "env.kwargs.fault=raise env.kwargs.at=62 hydra.run.dir=run")
    assert stored("run")["steps"] == summary("run")["steps"] > 100
    shutil.move("run", "moved")
    monkeypatch.setenv("TINY_MENDED", "1")
    cli("resume moved") if algo in ("ddpg", "reinforce", "ppo") else rlrun.resume("moved")
    assert same_weights(unbroken.dir, "moved") and same_curves(unbroken.dir, "moved")
    loss = "loss/critic" if algo == "dqn" else "loss/actor"
    assert curve(unbroken.dir, loss) == curve("moved", loss) != []
    assert summary("moved")["evaluations"] == unbroken.summary["evaluations"]


@pytest.mark.parametrize("env", ["Ant-v4", "tiny:AnySpace env.kwargs.observes=mixed"])
@pytest.mark.parametrize("algo", ["ddpg_2016", "ppo"])
def test_extending_a_finished_run_equals_a_longer_one(algo, env):
    common = f"{small(algo)} env={env} env.max_episode_steps=40 threads=1"
    extended = rlrun.resume(train(common, "steps=73").dir, ["steps=150"])
    assert same_weights(extended.dir, train(common, "steps=150").dir)
    assert extended.summary["changes"] == [{"step": 73, "steps": 150}]


def test_kills_at_any_moment_lose_nothing():
    common = f"{small('ddpg')} env=Hopper steps=700 checkpoint.every=7 eval.every=200"
    process = start(f"{common} hydra.run.dir=run")
    for step in 100, 250, 400:
        wait_for(lambda step=step: Path("run/summary.json").exists() and summary("run")["steps"] > step)
        process.kill()
        process.communicate()
        process = start("resume run")
    process.communicate()
    unbroken = train(common)
    assert same_weights(unbroken.dir, "run") and same_curves(unbroken.dir, "run")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", *(["SIGBREAK"] if WINDOWS else ["SIGHUP", "SIGXCPU"])])
def test_a_signal_saves_and_prints_how_to_continue(name):
    output = cli(f"{tiny('Faulty', 'ddpg')} steps=200 env.kwargs.fault={name} hydra.run.dir=run", code=3)
    assert "rlrun resume run" in output and summary("run")["status"] == "interrupted" and stored("run")["steps"] == 101
    assert summary("run")["eval_return"] is None


def test_a_closed_pipe_costs_nothing():
    write("mine.py", "import tiny\nclass Chatty(tiny.Constant):\n def begin(self):\n  print('é' * 999, flush=True)")
    process = start("env=mine:Chatty steps=500 hydra.run.dir=run")
    process.stdout.read(1)
    process.stdout.close()
    assert process.wait() == 0 and summary("run")["status"] == "finished"


@pytest.mark.parametrize("fault, at", [("hang", 100), ("hang", 2), pytest.param("stuck", 100, marks=posix)])
def test_an_environment_that_hangs_is_left_within_the_grace_time(fault, at):
    quick = "import sys, rlrun.main, rlrun.system.interrupts as i; i.GRACE_SECONDS = 1; rlrun.main.main()"
    arguments = f"env=tiny:Faulty env.kwargs={{fault:{fault},at:{at}}} steps=500 time_limit=2 hydra.run.dir=run".split()
    arguments.append("tuned=false")
    done = subprocess.run([sys.executable, "-c", quick, *arguments], capture_output=True, text=True, timeout=100)
    assert done.returncode == 3 and "Still in step() at" in done.stderr and "tiny.py" in done.stderr
    assert at == 2 or (stored("run")["steps"] == 99 and summary("run")["status"] == "interrupted")


def test_episodes_that_outgrow_memory_end_the_run_before_the_system_does(monkeypatch):
    monkeypatch.setattr("rlrun.system.resources.memory", lambda: 100_000)
    with pytest.raises(Error, match="outgrown this machine's memory. Lower algo.episodes"):
        train("tuned=false env=tiny:Constant env.kwargs.length=500 steps=600 hydra.run.dir=run")
    assert summary("run")["status"] == "failed"


def test_running_out_of_memory_gets_a_message_and_a_save():
    with pytest.raises(Error, match="Out of memory"):
        train("tuned=false env=tiny:Faulty env.kwargs.fault=memory steps=500 hydra.run.dir=run")
    assert stored("run")["steps"] == 99 and summary("run")["status"] == "failed"


@posix
def test_a_disk_that_fills_with_events_gets_a_message_and_a_true_status():
    limit = ["prlimit", "--fsize=30000"] if shutil.which("prlimit") else pytest.skip("needs prlimit")
    output = cli(
        "env=tiny:Counter steps=1e5 checkpoint.every=0 eval.every=0 hydra.run.dir=run",
        code=1,
        prefix=limit,
        env={"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert "Could not write run/events" in output and summary("run")["status"] == "failed"


def test_a_file_that_cannot_be_replaced_is_written_over(monkeypatch):
    def as_on_windows(source, target):
        if Path(target).name == "checkpoint.pt":
            raise PermissionError
        return replace(source, target)

    replace, run = Path.replace, train("tuned=false env=tiny:Walk steps=10")
    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert stored(rlrun.resume(run.dir, ["steps=20"]).dir)["steps"] == 20


def test_changed_networks_are_named_on_resuming():
    write("mine.py", "import own\nNet = own.Regularised")
    run = train(tiny("Walk", "ppo"), "algo.actor_net=mine.Net steps=5")
    sys.modules["mine"].Net = torch.nn.Linear
    with pytest.raises(ConfigError, match="no longer fit the run: actor.net.weight was absent"):
        rlrun.resume(run.dir)


def test_a_second_ctrl_c_leaves_at_once():
    cli(
        f"{tiny('Faulty', 'ddpg')} steps=200 env.kwargs.fault=SIGINT-SIGINT checkpoint.every=60 hydra.run.dir=run",
        code=130,
    )
    assert stored("run")["steps"] == 60 and summary("run")["status"] == "interrupted"


def test_the_time_limit_saves():
    output = cli("env=tiny:Walk steps=1e9 compile=false time_limit=0.3s hydra.run.dir=run", code=3)
    assert "the time limit" in output and "rlrun resume run" in output and "Error" not in output
    assert stored("run")["steps"] == summary("run")["steps"]


def test_an_episode_that_cannot_be_replayed_restarts(capsys):
    run = rlrun.resume(train(tiny("Unrepeatable", "ddpg"), "steps=60 algo.n_step=3").dir, ["steps=70"])
    assert "that episode restarts" in capsys.readouterr().out
    batch = replayed(run.dir)  # the last windows of the abandoned episode end with it
    assert batch.discount[56:61].tolist() == pytest.approx([0.99**n for n in (3, 3, 2, 1, 3)])
    assert len(set(batch.next_obs["vector"][57:60, 0])) == 1 and batch.obs["vector"][60] != batch.next_obs["vector"][59]


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_a_changed_key_is_applied_and_recorded_or_refused(algo):
    own = {"reinforce": "algo.weight=advantage", "nfqca": "algo.restart_critic=false algo.optimizer=adam"}
    run = train(tiny("Walk", algo), "steps=100", own.get(algo, ""))
    for override in (
        "algo.hidden=[8]",
        "algo.gamma=0.5",
        "seed=3",
        "env=Ant",
        "env.kwargs.length=2",
        "steps=50",
        "stesp=1",
    ):
        with pytest.raises(ConfigError, match=override.partition("=")[0]):
            rlrun.resume(run.dir, [override])
    before = stored(run.dir)["weights"]
    rlrun.resume(run.dir, ["steps=200", "algo.critic_lr=0"])
    after = stored(run.dir)["weights"]
    critic = [key for key in before if key.startswith("critic.") and "weight" in key]
    assert critic and all(torch.equal(before[key], after[key]) for key in critic)
    assert summary(run.dir)["changes"] == [{"step": 100, "steps": 200, "algo.critic_lr": 0}]


@posix
@pytest.mark.parametrize("algo", ["ddpg", "ppo"])
def test_a_full_disk_leaves_the_previous_checkpoint(algo):
    import resource

    run = train(tiny("Walk", algo), "steps=100")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    process = start(f"resume {run.dir} steps=200")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, ((run.dir / "checkpoint.pt").stat().st_size - 500, limits[1]))
    output = process.communicate()[0]
    signal.signal(signal.SIGXFSZ, handler)
    assert process.returncode == 1 and "Could not write" in output and "Traceback" not in output
    assert stored(run.dir)["steps"] == 100 and not list(run.dir.glob("*.partial"))
    assert rlrun.resume(run.dir).summary["steps"] == 200


def test_two_processes_cannot_write_one_run():
    run = train("env=tiny:Walk steps=10")
    with locked(run.dir):
        assert "Another process" in cli(f"resume {run.dir} steps=20", code=2)


class Payload:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_a_damaged_or_foreign_checkpoint_gets_a_message_and_runs_no_code():
    run = train("env=tiny:Walk steps=10")
    path, good = run.dir / "checkpoint.pt", stored(run.dir)
    whole = path.read_bytes()
    calling = good | {"config": good["config"] | {"algo": {"_target_": "os.mkdir", "name": "x", "path": "ran"}}}
    for damage, message in [
        (lambda: path.write_bytes(whole[: len(whole) // 2]), "cut off"),
        (lambda: path.write_bytes(pickle.dumps(Payload(), 2)), "not written by rlrun|not a checkpoint"),
        (lambda: torch.save({"weights": Payload()}, path), "not written by rlrun"),
        (lambda: torch.save({"weight": torch.ones(1)}, path), "not written by rlrun"),
        (lambda: torch.save(good | {"format": 99}, path), "Upgrade rlrun"),
        (lambda: torch.save(calling, path), "not a subclass"),
    ]:
        damage()
        for use in rlrun.load, rlrun.resume:
            with pytest.raises(Error, match=message):
                use(run.dir)
    assert not Path("ran").exists()


def test_a_checkpoint_saved_on_a_gpu_loads_on_a_cpu(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
        run = train(tiny("Walk", "ddpg"), "steps=60")
    assert b"cuda:0" in (run.dir / "checkpoint.pt").read_bytes()
    assert rlrun.resume(run.dir, ["steps=70", "device=cpu"]).summary["steps"] == 70


def test_a_run_from_a_function_resumes_with_that_function():
    run = rlrun.train("reinforce", environments.Walk, ["steps=50", "tuned=false"])
    with pytest.raises(ConfigError, match="env=function"):
        rlrun.resume(run.dir, ["steps=90"])
    assert rlrun.resume(run.dir, ["steps=90"], env=environments.Walk).summary["steps"] == 90


def test_a_run_whose_checkpoint_was_deleted_keeps_its_curves():
    run = train("env=tiny:Walk steps=50")
    (run.dir / "checkpoint.pt").unlink()
    with pytest.raises(ConfigError, match="has lost its checkpoint.pt"):
        rlrun.resume(run.dir)
    assert curve(run.dir, "eval/return")
