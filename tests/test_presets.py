"""Which preset a run gets, how it gives way to the user, and the options that the presets switch on."""

import pytest
import tiny as environments
import torch
from helpers import (
    ALGORITHMS,
    assert_close,
    broken_and_resumed,
    cli,
    compose,
    curve,
    jobs,
    parts,
    same_weights,
    stacked,
    stored,
    summary,
    tiny,
    train,
    write,
)

import rlrun
from rlrun.errors import ConfigError
from rlrun.main import main

QUICK = "algo=ddpg algo.hidden=[16,16] algo.batch_size=16 algo.warmup_steps=48 eval.episodes=2"


@pytest.mark.parametrize(
    "typed, preset",
    [
        ("algo=ddpg env=Ant-v4", "ddpg/Ant"),
        ("algo=ddpg env=Ant tuned=samples", "ddpg/samples/Ant"),
        ("algo=dpg env=Ant tuned=SAMPLES", "ddpg/samples/Ant"),
        ("algo=ddpg env=Pendulum tuned=samples", "ddpg/Pendulum"),
        ("algo=ddpg env=Hopper", "ddpg/general"),
        ("algo=ddpg env=Hopper tuned=samples", "ddpg/samples/general"),
        ("algo=ppo env=mine:Maze tuned=samples", "ppo/general"),
        ("algo=dqn env=ALE/Breakout-v5", "dqn/ALE"),
        ("algo=ppo env=mine:Maze tuned=false", ""),
    ],
)
def test_which_preset_applies(typed, preset):
    assert (compose(typed).preset or "").partition(":")[0] == preset


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_a_general_preset_is_safe_for_one_instance_and_names_nothing_idle(algo, capsys):
    env = environments.Walk(discrete=algo != "sac")
    run = rlrun.train(algo, lambda: env, ["steps=40", "eval.episodes=1"])
    assert run.summary["settings"]["algo.n_envs"] == 1 and "no effect" not in capsys.readouterr().out


def test_instances_that_the_user_asks_for_are_refused_not_dropped():
    with pytest.raises(ConfigError, match="cannot run as 8 instances"):
        parts("algo=ppo env=tiny:Walk env.independent=false algo.n_envs=8")


def test_a_case_follows_the_task_or_a_setting_and_gives_way_to_the_user():
    def settings(*typed):
        return parts(*typed).config.algo

    pictures = "algo=ddpg env=tiny:AnySpace env.kwargs.observes=image"
    assert (settings(pictures).batch_size, settings("algo=ddpg env=tiny:AnySpace").batch_size) == (64, 256)
    assert settings(pictures, "algo.batch_size=256").batch_size == 256  # though that is also the value as taught
    assert settings("algo.update=online").actor_lr == 2e-5
    assert settings("algo.update=online algo.actor_lr=3e-3").actor_lr == 3e-3
    write("conf/experiment/mine.yaml", "algo: {update: online, actor_lr: 3e-3}")
    assert compose("experiment=mine", config_dirs=["conf"]).preset_cases["update=online"] == {
        "algo": {"critic_lr": 2e-4}
    }


def test_a_preset_does_not_undo_the_users_widths_optimiser_or_rate():
    own = compose("algo=ddpg env=Hopper algo.hidden=[7] algo.optimizer=sgd").algo
    assert own.actor_hidden is None and own.weight_decay is None
    run = train(QUICK, "env=tiny:Walk steps=400 log_every=400 algo.critic_lr=1e-6")
    assert curve(run.dir, "schedule/critic_lr") == [(400, pytest.approx(2e-7))]


def test_a_sweeps_jobs_get_their_cases_and_one_instance():
    cli("-m env=tiny:Walk env.independent=false steps=20 algo.update=batch,online hydra.sweep.dir=sweep")
    found = [[summary(job)["settings"][f"algo.{key}"] for key in ("actor_lr", "n_envs")] for job in jobs()]
    assert found == [[3e-3, 1], [2e-5, 1]]


def test_presets_are_listed(capsys):
    write("conf/tuned/ddpg/Maze.yaml", "# Walls are hard.\nsteps: 1234")
    main(["presets", "--algo", "DDPG", "--env", "maze-v2", "--config-dir", "conf"])
    rows = [line.split()[:5] for line in capsys.readouterr().out.splitlines()[1:4]]
    assert rows[0] == ["ddpg", "Maze", "true", "1,234", "Walls"] and [row[2] for row in rows[1:]] == ["true", "samples"]


@pytest.mark.parametrize("algo", ["ddpg", "sac"])
def test_a_delayed_actor_moves_once_in_so_many_updates(algo):
    weights = stored(train(tiny("Walk", algo), "steps=62 algo.policy_delay=3").dir)["weights"]
    assert [weights[f"{x}_optimizer.decay1"] for x in ("critic", "actor")] == pytest.approx([0.9**12, 0.9**4])


def test_a_subclass_sees_every_batch_under_a_delay_or_is_told_that_it_ignores_it(capsys):
    write(
        "mine.py",
        """
        from rlrun.algorithms.ddpg import DDPG

        class Counting(DDPG):
            def update(self, batch):
                self.seen = getattr(self, "seen", 0) + 1
                return super().update(batch)

        class Anew(DDPG):
            def update(self, batch):
                return {}
        """,
    )
    common = tiny("Walk", "ddpg"), "steps=60 algo.policy_delay=2"
    assert rlrun.load(train(*common, "algo._target_=mine.Counting").dir).agent.seen == 10
    assert "no effect" not in capsys.readouterr().out
    train(*common, "algo._target_=mine.Anew")
    assert "algo.policy_delay has no effect" in capsys.readouterr().out


@pytest.mark.parametrize("reward", [1e-4, -3, 1e4])
def test_a_categorical_critic_finds_the_value_for_rewards_of_any_size(reward):
    common = "algo.atoms=32 algo.gamma=0.8 algo.tau=0.3 algo.critic_lr=0.01 algo.schedule.critic_lr.to=0 steps=400"
    run = train(tiny("Constant", "ddpg"), common, f"env.wrappers=[{{_target_:tiny.Scaled,factor:{reward}}}]")
    assert rlrun.load(run.dir).q([1.0], [0.3]) == pytest.approx(5 * reward, rel=0.03)
    low, high = stored(run.dir)["weights"]["critic.extremes"].tolist()
    assert high - low == pytest.approx(5 * abs(reward), rel=0.05)  # and its range does not run away


def test_the_general_preset_resumes_and_stacks(lowered_or_compiled):
    common = QUICK, "env=tiny:Walk steps=200 checkpoint.every=80"
    assert same_weights(*broken_and_resumed(*common, at=120))
    members = stacked(*(f"{' '.join(common)} seed={seed}" for seed in (0, 1)))
    assert_close(members[1], train(*common, "seed=1").dir, 2e-4)
    assert not torch.equal(*(stored(member)["weights"]["critic.extremes"] for member in members))


def test_reinforce_stays_off_the_bounds_on_a_one_step_task():
    action = rlrun.load(train("env=tiny:OffCentre steps=8000").dir)([1.0])
    assert abs(action[0] - 0.8) < 0.1 and abs(action[1]) < 4
