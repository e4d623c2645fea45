"""Environments as people really write them: each trains with the right returns, or is refused with its fix."""

import json
import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import tiny as environments
import torch
from gymnasium import spaces
from helpers import broken_and_resumed, cli, curve, parts, same_weights, small, stored, tiny, train, write

import rlrun
from rlrun.errors import ConfigError
from rlrun.main import main

THREE = environments.box(shape=(3,))
BYTES = spaces.Box(0, 255, (8, 8), np.uint8)


def scripted(space=THREE, observation=(0, 0, 0), rest=(1.0, True, False, {}), after=0):
    """After so many sound steps, `step` returns the observation and the rest."""

    class Scripted(gym.Env):
        observation_space, action_space, count = space, spaces.Discrete(2), 0

        def reset(self, seed=None):
            return space.sample(), None

        def step(self, action):
            self.count += 1
            return (observation, *rest) if self.count > after else (self.reset()[0], 1.0, True, False, {})

    return Scripted


def run_on(function, overrides="", algo="dqn"):
    return rlrun.train(env=function, overrides=f"{small(algo)} steps=60 {overrides}".split())


@pytest.mark.parametrize(
    "environment, message",
    [
        (
            scripted(spaces.Box(0, 1, (1,), int), [0.9]),
            "declares int64, and the environment returned the float64 value 0.9",
        ),
        (scripted(BYTES, np.full((8, 8), 300)), "declares uint8.*value 300"),
        (scripted(spaces.Discrete(2), 2), "declares values from 0 to 1, and the environment returned 2"),
        (scripted(spaces.MultiDiscrete([2, 3]), np.array([1, -1])), "from 0 to 2.*returned -1"),
        (scripted(observation=np.zeros(1)), r"declares shape \(3,\), and the environment returned shape \(1,\)"),
        (scripted(observation=np.zeros((3, 1))), r"returned shape \(3, 1\)"),
        (scripted(observation=None), "returned None"),
        (scripted(spaces.Dict(a=THREE, b=THREE), {"a": np.zeros(3)}), r"declares observation\['b'\].*the keys \['a'\]"),
        (scripted(rest=(1.0, True, {})), "4 values. That is the old Gym API. Write: return observation, reward, term"),
        (scripted(rest=(None, True, False, {})), "one number as its reward, and returned None"),
        (scripted(rest=(np.ones(2), True, False, {})), r"reward, and returned an array of shape \(2,\)"),
        (scripted(rest=(1.0, [True, False], False, {})), "terminated"),
        (type("Old", (scripted(),), {"reset": lambda self: np.zeros(3)}), "Old.reset.. takes no seed.*old Gym API"),
        (
            type("Bare", (scripted(),), {"reset": lambda self, seed: np.zeros(2)}),
            r"reset.. must return \(observation, info",
        ),
        (type("Blank", (gym.Env,), {}), "has no observation_space"),
        (lambda: gym.make_vec("CartPole-v1", 2), "vector environments are not supported"),
    ],
)
def test_a_broken_contract_is_named_before_training(environment, message):
    with pytest.raises(ConfigError, match=message):
        run_on(environment)
    assert not list(Path().glob("outputs/*"))


def test_one_that_breaks_later_stops_the_run_and_saves_it():
    with pytest.raises(ConfigError, match=r"returned shape \(2,\)"):
        run_on(scripted(observation=np.zeros(2), after=40), "hydra.run.dir=run")
    assert stored("run")["steps"] == 40


@pytest.mark.parametrize("wrapped", ["", "env.wrappers=[{_target_:ClipReward,max_reward:9}] env.action_repeat=2"])
@pytest.mark.parametrize(
    "observation, rest",
    [
        ([1, 20, 3], (2, 1, 0, None)),
        (torch.tensor([1.0, 20, 3], requires_grad=True), (torch.tensor([2.0]), torch.tensor([True]), False, "text")),
        (np.array([[1, 20, 3]], object), (np.array([2.0]), np.array([True]), None, {"x": [1]})),
    ],
)
def test_looseness_with_a_clear_meaning_trains(observation, rest, wrapped):
    run = run_on(scripted(observation=observation, rest=rest), wrapped)
    assert run.eval_return == 2 and stored(run.dir)["state"]["envs"]["totals"] == [0]
    assert curve(run.dir, "train/return")[-1] == (60, 2)


SIMULATOR = {"time": 0, "open": False}


class Shared(environments.Constant):
    """Every instance talks to the one simulator. An episode pays 50."""

    def begin(self):
        SIMULATOR["time"] = 0

    def step(self, action):
        SIMULATOR["time"] += 1
        return self.observe(), 1.0, SIMULATOR["time"] >= 50, False, {}


class NoisyShared(Shared):
    def observe(self):
        return np.random.default_rng().random(1)


class OnlyOne(Shared):
    def __init__(self):
        super().__init__()
        assert not SIMULATOR["open"], "the port is busy"
        SIMULATOR["open"] = True

    def close(self):
        SIMULATOR["open"] = False


@pytest.mark.parametrize("name", ["Shared", "NoisyShared", "OnlyOne"])
def test_instances_that_are_not_independent_are_used_one_at_a_time(name, capsys):
    common = small("ppo"), f"env=test_environments:{name} eval.episodes=3 steps=200"
    run = train(*common, "eval.every=70")
    assert {x for _, x in curve(run.dir, "train/return") + curve(run.dir, "eval/return")} == {50}
    capsys.readouterr()
    main(["eval", str(run.dir), "--json"])
    assert json.loads(capsys.readouterr().out)["returns"] == [50] * 3
    with pytest.raises(ConfigError, match="cannot run as 2 instances.*algo.n_envs=1"):
        train(*common, "algo.n_envs=2")
    assert not SIMULATOR["open"]


def test_a_function_that_returns_one_object_trains_as_one_that_makes_new_ones():
    env, overrides = gym.make("CartPole-v1"), "steps=200 eval.every=70"
    fresh, same = run_on(lambda: gym.make("CartPole-v1"), overrides), run_on(lambda: env, overrides)
    assert same_weights(fresh.dir, same.dir) and fresh.summary["evaluations"] == same.summary["evaluations"]


def test_a_harmless_shared_counter_is_no_dependence():
    class Counted(environments.Walk):
        steps = [0]

        def reward(self, action):
            Counted.steps[0] += 1
            return super().reward(action)

    assert run_on(Counted, "algo.n_envs=3", "ppo").summary["status"] == "finished"


def test_a_users_wrapper_still_reaches_what_it_wraps():
    class Doubled(gym.RewardWrapper):
        def reward(self, reward):
            return 2 * self.env.t

    assert run_on(lambda: gym.wrappers.TimeLimit(Doubled(environments.Constant()), 3), algo="ppo").eval_return == 12


def test_each_instance_gets_its_own_copy_of_the_arguments():
    run = run_on(lambda options: environments.Constant(options.pop("length", 1)), "env.kwargs.options.length=7", "ppo")
    assert run.eval_return == 7 and run.summary["settings"]["env.kwargs.options.length"] == 7


def test_global_generators_keep_every_promise(capsys):
    common = tiny("Levelled", "ppo"), "algo.n_envs=2 steps=300 checkpoint.every=100"
    before = random.getstate(), np.random.get_state()[1].tolist()
    resumed, unbroken = broken_and_resumed(*common, at=250)
    evaluated = train(*common, "eval.every=40")
    assert same_weights(resumed, unbroken) and same_weights(unbroken, evaluated.dir)
    capsys.readouterr()
    main(["eval", str(resumed), "--json"])
    assert json.loads(capsys.readouterr().out)["mean"] == evaluated.eval_return
    assert before == (random.getstate(), np.random.get_state()[1].tolist())


def test_so_do_functions_imported_from_random_and_torchs_generator():
    class Drawing(environments.Constant):
        def reward(self, action, draw=random.random):
            return draw() + float(torch.rand(()))

    runs = [run_on(Drawing, f"algo.n_envs={n}", "ppo") for n in (1, 2)]
    first, second = ([x for _, x in curve(run.dir, "train/return")] for run in runs)
    assert first[:6] == second[::2] and len(set(first)) == 12 and runs[0].eval_return == runs[1].eval_return


def test_a_wrappers_statistics_resume():
    common = small("ddpg"), "env=Hopper env.wrappers=[NormalizeReward] threads=1 steps=150 checkpoint.every=100"
    assert same_weights(*broken_and_resumed(*common, at=120))


def test_a_long_episode_is_played_whole_and_an_endless_one_is_cut_with_a_word(capsys, monkeypatch):
    for name in "wrappers", "make":
        monkeypatch.setattr(f"rlrun.envs.{name}.CAP", 100)
    monkeypatch.setattr("rlrun.envs.make.LONG_CAP", 1000)
    assert train("env=tiny:Constant env.kwargs.length=120 steps=1").eval_return == 120
    assert "cut" not in capsys.readouterr().out
    endless = type("Endless", (environments.Constant,), {"_max_episode_steps": 7})
    assert run_on(lambda: endless(truncate=False), algo="ppo").eval_return == 100
    assert "rlrun cut an episode at 100 steps" in capsys.readouterr().out


def test_a_longer_limit_replaces_the_environments_own():
    assert (
        run_on(
            lambda: gym.wrappers.TimeLimit(environments.Constant(99), 20), "env.max_episode_steps=40", "ppo"
        ).eval_return
        == 40
    )


def test_what_is_not_used_as_it_may_be_meant_is_said(capsys):
    camera = scripted(spaces.Box(0, 1, (3, 16, 16)), np.zeros((3, 16, 16)))
    run_on(camera)
    assert "Only uint8 counts as an image" in capsys.readouterr().out


@pytest.mark.parametrize(
    "source, env, message",
    [
        ("import gym", "mine:Old", "old Gym package. Port it"),
        ("def make(): pass", "mine:make", r"make is a function.*rlrun.train\(env=make\)"),
        ("from gymnasium.vector import SyncVectorEnv", "mine:SyncVectorEnv", "vector environments"),
        ("", "HalfCheetah-v2", "Did you mean HalfCheetah-v5"),
        ("", "warehouse-robot-v0", r"no such environment\. For one of your own"),
    ],
)
def test_hints_point_the_right_way(source, env, message):
    write("mine.py", source)
    with pytest.raises(ConfigError, match=message):
        parts(f"env={env}")


GAME = """
import tiny, rules  # a neighbour

class Game(tiny.Constant):
    def __init__(self, path):
        super().__init__()
        self.scale = float(open(path).read())

    def reward(self, action):
        return rules.PAY * self.scale
"""


def test_a_projects_files_are_found_from_any_folder_and_edits_to_them_are_said(monkeypatch):
    for name, text in {"home/project/game.py": GAME, "home/project/rules.py": "PAY = 2", "home/scale.txt": "3"}.items():
        write(name, text)
    monkeypatch.chdir("home")
    assert "return 30.0" in cli("env=project/game.py:Game env.kwargs.path=scale.txt steps=10 hydra.run.dir=../run")
    monkeypatch.chdir("..")
    write("home/project/rules.py", "PAY = 10")
    assert "return 150.0" in (output := cli("resume run")) and "Changed: the code in rules" in output
    assert curve("run", "eval/return") == [(0, 30), (16, 150)] and "return 150.0" in cli("eval run")
    # Someone else's run does not decide where code is imported from.
    assert "cannot be imported" in cli("eval run", code=2, env={"XDG_STATE_HOME": str(Path("other").absolute())})


def test_an_error_in_the_users_code_shows_their_frames_only():
    output = cli("tuned=false env=tiny:Faulty env.kwargs.fault=raise steps=500 hydra.run.dir=run", code=1)
    assert output.count("File ") == 1 and 'tiny.py", line' in output and "saved at step 99. To continue" in output
