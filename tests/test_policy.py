"""Putting a trained policy to use."""

import json
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np
import pytest
import tiny as environments
from helpers import ALGORITHMS, cli, curve, events, renders, replayed, same_weights, small, stored, tiny, train
from PIL import Image

import rlrun
from rlrun.errors import ConfigError
from rlrun.main import main
from rlrun.system.seeds import stream


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_a_reloaded_policy_scores_what_was_logged(algo, capsys):
    run = train(tiny("Walk", algo), "steps=400 eval.every=50 algo.normalize_obs=true")
    capsys.readouterr()
    main(["eval", str(run.dir), "--best", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["mean"] == max(score for _, score in run.summary["evaluations"][1:]) == np.mean(result["returns"])
    assert stored(run.dir)["weights"]["normalizer.mean"] != 0


def test_evaluation_takes_overrides(capsys):
    run = train("env=tiny:Constant steps=10")
    capsys.readouterr()
    main(["eval", str(run.dir), "--episodes", "3", "env=tiny:Counter", "env.kwargs.length=3", "--json"])
    assert json.loads(capsys.readouterr().out) == {"mean": 6, "std": 0, "returns": [6, 6, 6], "success": 1}
    with pytest.raises(SystemExit):
        main(["eval", str(run.dir), "env=CartPole"])
    assert "does not fit CartPole-v1" in capsys.readouterr().err


@pytest.mark.parametrize("repeat", [1, 2])
def test_a_loaded_policy_acts_as_in_evaluation_with_frames_and_repeats(repeat):
    pytest.importorskip("pygame")
    run = train(
        small("ppo"),
        f"env=Pendulum env.pixels=true env.image_size=16 env.action_repeat={repeat}",
        "env.max_episode_steps=8 steps=100 eval.episodes=1 algo.actor_lr=0.01",
    )
    policy = rlrun.load(run.dir)
    env = policy.make_env()
    for _ in range(2):
        policy.reset()
        observation, _ = env.reset(seed=int(np.random.default_rng(stream(0, "evaluation").spawn(1)[0]).integers(2**31)))
        total = 0
        for _ in range(8):
            observation, reward, *_ = env.step(policy(observation))
            total += reward
        assert total == pytest.approx(run.eval_return, rel=1e-7)


@pytest.mark.parametrize("algo", ["ppo", "ddpg", "sac", "dqn"])
def test_predict_samples_if_asked(algo):
    policy, same = rlrun.load(train(tiny("Walk", algo), "steps=1").dir), np.ones((300, 1))
    assert (
        len(np.unique(policy.predict(same)[0].round(5))) == 1
        and policy.predict(same, deterministic=False)[0].std() > 0.05
    )


def test_stable_baselines_can_drive_a_policy():
    pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    run = train("steps=5000 eval.episodes=100")
    mean, std = evaluate_policy(rlrun.load(run.dir), make_vec_env(lambda: gym.make("CartPole-v1"), 10, seed=0), 100)
    assert mean > 30 and abs(mean - run.eval_return) < 0.5 * std


@pytest.mark.parametrize(
    "algo, observes, acts",
    [
        ("ddpg", "grid", "grid"),
        ("sac", "box", "box"),
        ("dqn", "discrete", "discrete"),
        ("ppo", "dict", "tuple"),
        ("td3", "mixed", "multi_discrete"),
        ("a3c", "box", "discrete"),
        ("nfqca", "box", "box"),
    ],
)
def test_onnx_takes_raw_observations_and_gives_ready_actions(algo, observes, acts):
    onnxruntime = pytest.importorskip("onnxruntime")
    run = train(
        small(algo),
        f"env=tiny:AnySpace env.kwargs={{observes:{observes},acts:{acts}}} algo.normalize_obs=true steps=120",
    )
    main(["export", str(run.dir), "--out", "out/policy.onnx"])
    session, policy = onnxruntime.InferenceSession("out/policy.onnx"), rlrun.load(run.dir)
    observation, feed = environments.AnySpace(observes).reset(seed=0)[0], {}
    for entry in session.get_inputs():
        value = observation
        for key in entry.name.split(".")[1:]:
            value = value[key]
        value = np.asarray([[value] * 3] if "camera" in entry.name else [value])
        feed[entry.name] = value.astype(np.float32) if value.dtype == float else value
    outputs = [output[0] for output in session.run(None, feed)]
    expected = policy(observation)
    for output, wanted in zip(outputs, expected if acts == "tuple" else [expected], strict=True):
        np.testing.assert_allclose(output, wanted, atol=1e-5)
    assert environments.SPACES[acts].contains(tuple(outputs) if acts == "tuple" else outputs[0])


@renders
def test_video_with_no_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    common = f"{small('ddpg')} env=HalfCheetah env.max_episode_steps=12 steps=60"
    cli(f"{common} eval.video_every=30 hydra.run.dir=run")
    clips = [(step, value.image.encoded_image_string[:3]) for step, value in events("run") if value.tag == "eval/video"]
    assert clips == [(30, b"GIF"), (60, b"GIF")] and same_weights("run", train(common).dir)
    cli("eval run --video out/a.mp4")
    cli("eval run --video a.gif")
    frames = imageio.mimread("out/a.mp4")
    assert len(frames) == Image.open("a.gif").n_frames == 12 and frames[0].std() > 10


@renders
def test_mujoco_pixels_survive_evaluation():
    common = (
        f"{small('ddpg')} env=Reacher env.pixels=true env.image_size=24 env.max_episode_steps=10 steps=60 threads=1"
    )
    cli(f"{common} hydra.run.dir=a")
    cli(f"{common} eval.every=15 hydra.run.dir=b")
    frames = replayed("b").next_obs["image"]
    assert same_weights("a", "b") and frames[-1].std() > 10 and curve("b", "loss/critic")


@renders
def test_no_way_to_render_is_said_at_the_start(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    monkeypatch.setattr(subprocess, "run", lambda *args, **kwargs: subprocess.CompletedProcess(args, 1))
    with pytest.raises(ConfigError, match="apt-get install libegl1"):
        train("env=HalfCheetah eval.video_every=100")
    assert not list(Path("outputs").iterdir())


@renders
def test_the_camera_follows_the_agent():
    script = """
from helpers import parts
from rlrun.envs.rendering import render
env = parts("env=Ant-v4").recipe(render=True)
env.reset(seed=0)
env.unwrapped.set_state(env.unwrapped.init_qpos + ([20] + [0] * 14), env.unwrapped.init_qvel)
red, _, blue = render(env).astype(int).T
assert (red - blue > 50).mean() > 0.005  # the ant is orange, and the floor is grey
"""
    subprocess.run([sys.executable, "-c", script], check=True)
