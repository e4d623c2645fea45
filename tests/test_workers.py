"""Environments and evaluations in other processes, which changes no result."""

import multiprocessing
import os
import subprocess
import sys
import threading

import pytest
import tiny as environments
from helpers import curve, parts, posix, replayed, same_weights, small, stored, summary, tiny, train, write

import rlrun
from rlrun.engine.hardware import Hardware
from rlrun.engine.machine import resolve, share_out
from rlrun.errors import Error
from rlrun.training.evaluation import evaluate


@pytest.mark.parametrize("algo", ["ddpg", "reinforce"])
def test_a_users_environment_gives_the_same_run_in_workers(workers, start_method, algo):
    common = tiny("Levelled", algo), "algo.n_envs=5 callbacks=[own.Harder,own.Where] steps=400"
    alone = train(*common, "threads=1")
    helped = rlrun.resume(train(*common, "threads=2 steps=170").dir, ["steps=400"])
    assert same_weights(alone.dir, helped.dir) and curve(alone.dir, "train/return") == curve(helped.dir, "train/return")
    assert [curve(run.dir, "elsewhere")[-1][1] for run in (alone, helped)] == [0, 2]
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    "algo, env", [("ppo", "Hopper"), ("td3", "tiny:AnySpace env.kwargs={observes:mixed,acts:dict}")]
)
def test_any_spaces_and_infos_cross_over(workers, algo, env):
    common = small(algo), f"env={env} algo.n_envs=4 steps=120"
    alone, helped = train(*common, "threads=1"), train(*common, "threads=2")
    assert "2 of 4 environments in other processes" in (helped.dir / "rlrun.log").read_text()
    assert curve(alone.dir, "train/return") == curve(helped.dir, "train/return") != []
    assert curve(alone.dir, "info/x_velocity") == curve(helped.dir, "info/x_velocity")
    assert algo == "td3" or same_weights(alone.dir, helped.dir)  # convolutions take both threads


def test_an_update_beside_a_step_learns_from_the_steps_before_it():
    class Peek(rlrun.Callback):
        def on_start(self, run):
            learn = run.agent.learn
            run.agent.learn = lambda batch: seen.append(len(run.agent.replay)) or learn(batch)

    for n_envs, expected in (1, [52, 54, 56, 58]), (2, [50, 52, 54, 56]):
        seen = []
        overrides = f"{tiny('Constant', 'ddpg')} algo.n_envs={n_envs} algo.updates_per_step=0.5 steps=58"
        assert len(replayed(rlrun.train(overrides=overrides.split(), callbacks=[Peek()]).dir).reward) == 58
        assert seen == expected


def test_environments_are_shared_out_so_that_all_finish_together():
    assert share_out(8, 1e-3, 8e-5, 0, most=1)[0] == [4] and share_out(8, 1e-3, 8e-5, 0, most=3)[0] == [2, 2, 2]
    assert share_out(8, 1e-3, 8e-5, 4e-3, most=1)[0] == [6] and share_out(8, 2e-4, 8e-5, 4e-3, most=3)[0] == [8]
    assert share_out(8, 1e-5, 8e-5, 0, most=3)[0] == []


@pytest.mark.parametrize("slowness", [1, 10])
@pytest.mark.parametrize("step, shares", [(1e-5, []), (1e-4, [4])])
def test_a_slow_machine_takes_workers_where_a_fast_one_does(slowness, step, shares, monkeypatch):
    made = parts("env=CartPole")
    monkeypatch.setattr(Hardware, "cores", lambda _: 2)
    monkeypatch.setattr(Hardware, "call_seconds", lambda _: 2e-8 * slowness)
    made.found.step_seconds, made.found.seconds = step * slowness, 0
    assert resolve(made.config, made.agent.workload(made.config.steps), made.found, Hardware()).shares == shares


def test_an_environment_that_cannot_leave_stays(workers, monkeypatch):
    lock, lengths = threading.Lock(), iter(range(3, 99))
    monkeypatch.setenv("RLRUN_START_METHOD", "spawn")
    monkeypatch.setattr(environments.Constant, "reward", lambda self, action: 7.0)  # which a new process would not see
    for function in (
        (lambda: lock and environments.Constant()),
        (lambda: environments.Constant(next(lengths))),
        environments.Constant,
    ):
        run = rlrun.train("a2c", function, ["algo.n_envs=4", "threads=2", "steps=40", "eval.episodes=1"])
        assert "environments in other processes" not in (run.dir / "rlrun.log").read_text()
        assert (
            [x for _, x in curve(run.dir, "train/return")] == [7 * x for _, x in curve(run.dir, "train/length")] != []
        )


def test_a_script_needs_no_main_guard(start_method):
    write(
        "script.py",
        """
        import time, rlrun, tiny
        print("script ran")
        class Slow(tiny.Constant):
            def reward(self, action):
                time.sleep(0.002)
                return 2.0
        rlrun.train("a2c", lambda: Slow(), ["algo.n_envs=4", "threads=2", "steps=40", "eval.episodes=1"])
        """,
    )
    output = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True).stdout
    assert output.count("script ran") == 1 and "2 of 4 environments in other" in output and "return 10.0" in output


@pytest.mark.parametrize(
    "fault, error",
    [("raise", "the simulator broke"), pytest.param("SIGKILL", "has died: killed by SIGKILL", marks=posix)],
)
def test_a_worker_that_fails_costs_no_training(monkeypatch, fault, error):
    monkeypatch.setattr("rlrun.engine.machine.share_out", lambda n, *_: ([n], 1.0))
    common = tiny("Faulty", "ddpg"), "algo.n_envs=2 steps=300 threads=2"
    with pytest.raises((RuntimeError, Error), match=error):
        train(*common, f"env.kwargs.fault={fault} hydra.run.dir=run")
    assert stored("run")["steps"] == 198
    monkeypatch.setenv("TINY_MENDED", "1")
    assert same_weights(rlrun.resume("run").dir, train(*common).dir)


@pytest.fixture
def idle_core(monkeypatch):
    monkeypatch.setattr("rlrun.system.resources.cores", lambda: 2)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize("every", [100, 130])  # with and between the checkpoints
def test_evaluating_on_an_idle_core_changes_no_result(idle_core, every, monkeypatch):
    common = f"{small('ddpg')} env=Pendulum steps=500 eval.every={every} checkpoint.every=100 algo.normalize_obs=true"
    assert parts(common).setup.evaluator and not parts(common, "threads=1").setup.evaluator
    waited, went_on = train(common, "threads=1"), train(common)

    def crash_after_300(_, run):
        if run.steps > 300:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("rlrun.training.chores.Logging.on_interval", crash_after_300)
        train(common, "log_every=1 hydra.run.dir=crashed")
    assert stored("crashed")["steps"] == 300
    for run in went_on, rlrun.resume("crashed"):
        assert run.summary["evaluations"] == waited.summary["evaluations"] and same_weights(run.dir, waited.dir)
        assert curve(run.dir, "eval/return") == curve(waited.dir, "eval/return")
        assert rlrun.load(run.dir, best=True)([1, 0, 0]) == rlrun.load(waited.dir, best=True)([1, 0, 0])
    assert not multiprocessing.active_children()


def test_an_evaluator_can_share_a_workers_core(idle_core, workers, start_method):
    common = small("ppo"), "env=Hopper algo.n_envs=8 steps=800 eval.every=200"
    setup = parts(*common).setup
    assert setup.evaluator and setup.shares
    assert train(*common).summary["evaluations"] == train(*common, "threads=1").summary["evaluations"]
    assert not multiprocessing.active_children()


@posix
def test_a_dead_evaluator_costs_no_training(idle_core, monkeypatch):
    def dying(agent, *rest):  # not at step 0, where the clock would decide how far training gets
        return os._exit(1) if agent.clock.steps else evaluate(agent, *rest)

    monkeypatch.setattr("rlrun.training.evaluator.evaluate", dying)
    with pytest.raises(Error, match="evaluated the policy has died"):
        train(small("ddpg"), "env=Pendulum steps=300 eval.every=100 hydra.run.dir=run")
    assert stored("run")["steps"] == summary("run")["steps"] >= 100


@posix
def test_a_pool_worker_can_train(idle_core):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        run = pool.apply(train, [small("ddpg"), "env=Pendulum steps=100 eval.every=50"])
    assert len(run.summary["evaluations"]) == 3
