"""Goals, priorities, masks and other people's suites."""

import sys
from pathlib import Path

import numpy as np
import pytest
import tiny as environments
import torch
from helpers import (
    ALGORITHMS,
    assert_close,
    broken_and_resumed,
    curve,
    parts,
    replayed,
    same_weights,
    small,
    stacked,
    tiny,
    train,
    write,
)

import rlrun
from rlrun.envs.suites import load_suite
from rlrun.errors import ConfigError, Error
from rlrun.experience.prioritized import Prioritized
from rlrun.experience.timestep import Timestep
from rlrun.main import main
from rlrun.nn.shapes import ObsShape

REPLAYING = ["ddpg", "td3", "sac", "dqn"]
MASKING = ["reinforce", "a2c", "a3c", "ppo", "trpo", "dqn"]


class Sampler(rlrun.Callback):
    def on_finish(self, run):
        Sampler.batch = run.agent.replay.sample(4000, np.random.default_rng(0))


@pytest.mark.parametrize("own", ["env.kwargs.ends=true", "env.kwargs.batched=false threads=2"])
def test_hindsight_takes_goals_from_later_in_the_same_episode(own, workers):
    # The buffer wraps, and the last episodes are unfinished.
    common = "algo.replay=her algo.n_envs=3 algo.buffer_size=60 algo.warmup_steps=999 algo.gamma=0.5 steps=129"
    train(tiny("Slide", "ddpg"), common, own, "callbacks=[test_tasks.Sampler]")
    batch = Sampler.batch
    (_, reached, goal), before = batch.next_obs["vector"].T, batch.obs["vector"][:, 2]
    changed = goal >= 0
    assert changed.mean() == 0.8 and (goal == before).all() and (goal // 100 == reached // 100)[changed].all()
    assert set(zip(reached[changed] % 100, goal[changed] % 100, strict=True)) == {
        (t, later) for t in range(1, 6) for later in range(t, 6)
    }
    assert (batch.reward == -1.0 * (reached != goal)).all()
    assert (batch.discount == np.where((reached == goal) & ("ends" in own), 0, 0.5)).all()


@pytest.mark.parametrize("unmet, moving", [(0, 0.1), (0.5, 0.55)])
def test_hindsight_can_favour_goals_that_were_still_to_be_reached(unmet, moving):
    common = f"algo.replay=her algo.replay.unmet={unmet} algo.warmup_steps=9999 env.kwargs.moves=10 steps=2500"
    train(tiny("Slide", "ddpg"), common, "callbacks=[test_tasks.Sampler]")
    (_, before, goal), reached = Sampler.batch.obs["vector"].T, Sampler.batch.next_obs["vector"][:, 1]
    changed = goal >= 0
    assert changed.mean() == 0.8 and (goal != before)[changed].mean() == pytest.approx(moving, abs=0.04)
    assert (goal // 100 == before // 100)[changed].all() and (goal >= reached)[changed].all()
    assert (Sampler.batch.reward == -1.0 * (reached != goal)).all()


@pytest.mark.parametrize("algo", REPLAYING)
def test_hindsight_is_the_default_on_goal_tasks(algo):
    env = "env=tiny:Slide" + " env.kwargs.discrete=true" * (algo == "dqn")
    assert [parts(f"algo={algo}", env, x).config.algo.replay for x in ("", "tuned=samples")] == ["her"] * 2
    assert parts(f"algo={algo}", env, "algo.replay=uniform").config.algo.replay == "uniform"


@pytest.mark.parametrize(
    "typed, message",
    [
        ("env=tiny:Walk", "not a Dict with achieved_goal"),
        ("env=tiny:Slide env.kwargs.bonus=0.5", "does not give the rewards of its steps"),
        ("env=tiny:Slide algo.n_step=3", "needs algo.n_step=1"),
        ("env=tiny:Slide algo.replay=hre", "Did you mean her"),
    ],
)
def test_hindsight_is_refused_where_it_would_be_wrong(typed, message):
    with pytest.raises(ConfigError, match=message):
        parts("algo=ddpg algo.replay=her", typed)


def test_a_default_run_goes_without_hindsight_where_it_would_be_wrong():
    built = parts("algo=ddpg env=tiny:Slide env.kwargs.bonus=0.5")
    assert built.config.algo.replay == "uniform" and any("Hindsight replay is not used" in x for x in built.notes)


def test_hindsight_learns_what_uniform_replay_does_not():
    write("bits.py", (Path(__file__).parents[1] / "benchmarks/bits.py").read_text())
    common = (
        "algo=dqn env=bits:Bits env.kwargs.bits=8 steps=5000 algo.target_every=20 algo.critic_lr=3e-3 eval.episodes=50"
    )
    assert (
        train(common).summary["eval_success"] > 0.8
        and train(common, "algo.replay=uniform").summary["eval_success"] < 0.3
    )


def test_priorities_set_the_chances_and_the_weights():
    replay = Prioritized(ObsShape(1), 1, size=3, steps=10**9, n_envs=1, n_step=1, gamma=1, alpha=0.5, beta=0.5)
    replay.allocate()
    obs, generator = {"vector": np.zeros((1, 1))}, np.random.default_rng(0)

    def add(rewards):
        for reward in rewards:
            replay.add(Timestep(obs, np.zeros((1, 1)), [reward], obs, [False], [False], [True]))

    add([1, 16, 81])
    replay.reprioritize(replay.sample(30, generator).reward)
    add([5])  # a new one gets the highest priority
    batch = replay.sample(2300, generator)
    assert [(batch.reward == x).sum() for x in (1, 16, 81, 5)] == pytest.approx([100, 400, 900, 900], abs=2)
    assert [batch.weight[batch.reward == x][0] for x in (1, 16, 81)] == pytest.approx([1, 1 / 2, 1 / 3], rel=1e-4)
    add(range(100, 140))  # the ring wraps
    assert set(replay.sample(500, generator).reward) == set(range(140 - len(replay), 140))


class Jackpot(environments.Constant):
    def __init__(self):
        super().__init__(length=1, terminate=True, discrete=True)

    def reward(self, action):
        self.paid = getattr(self, "paid", 0) + 1
        return 10.0 * (self.paid % 10 == 0)


def test_importance_weights_undo_the_bias():
    common = "env=test_tasks:Jackpot steps=700 algo.updates_per_step=1 algo.clip_errors=false algo.critic_lr=0.01"
    own = (
        "algo.schedule.critic_lr.to=0 algo.batch_size=64 algo.replay=prioritized algo.replay.alpha=1 algo.replay.beta=1"
    )
    policy = rlrun.load(train(small("dqn"), common, own, "algo.schedule.epsilon=null").dir)
    assert (policy.q([1.0], 0) + policy.q([1.0], 1)) / 2 == pytest.approx(1, abs=0.3)  # unweighted, it would be 5


def test_an_update_that_ignores_priorities_is_refused():
    write(
        "mine.py", "from rlrun.algorithms.ddpg import DDPG\nclass Anew(DDPG):\n    def update(self, batch): return {}"
    )
    with pytest.raises(ConfigError, match="to call self.mean_loss"):
        train(tiny("Walk", "ddpg"), "algo._target_=mine.Anew algo.replay=prioritized steps=60")


@pytest.mark.parametrize("replay", ["her", "prioritized"])
@pytest.mark.parametrize("algo", REPLAYING)
def test_each_replay_resumes_exactly(algo, replay):
    own = (
        f"algo.replay={replay} algo.n_envs=2 algo.buffer_size=40 algo.normalize_obs=true steps=130 checkpoint.every=74"
    )
    assert same_weights(*broken_and_resumed(tiny("Slide", algo), own, at=100))


@pytest.mark.parametrize("algo, own", [("dqn", "algo.replay=prioritized"), ("dqn", "algo.replay=her"), ("a3c", "")])
def test_they_stack(algo, own, lowered_or_compiled):
    common = f"{tiny('Slide', algo)} {own} algo.normalize_obs=true steps=100"
    assert_close(stacked(f"{common} seed=0", f"{common} seed=1")[1], train(common, "seed=1").dir)


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_a_mask_is_honoured_or_the_algorithm_refuses(algo):
    if algo not in MASKING:
        with pytest.raises(ConfigError, match=f"algo={algo} cannot honour|SAC needs"):
            parts(small(algo), "env=tiny:Board")
        return
    # The environment fails on an illegal move, and only the mask tells which move pays.
    own = {"dqn": "algo.critic_lr=0.01 algo.gamma=0 algo.updates_per_step=1 steps=300", "trpo": "algo.max_kl=0.1"}
    run = train(
        small(algo), "env=tiny:Board steps=800 eval.episodes=10 algo.gamma=0", own.get(algo, "algo.actor_lr=0.02")
    )
    assert run.eval_return >= 4


@pytest.mark.parametrize("place", ["method", "info", "observation"])
def test_a_mask_reaches_workers_resuming_the_policy_and_onnx(place, workers):
    common = (
        small("dqn"),
        f"env=tiny:Board env.kwargs.place={place} algo.n_envs=2 threads=2 steps=90 checkpoint.every=62",
    )
    folder, unbroken = broken_and_resumed(*common, at=70)
    assert same_weights(folder, unbroken) and not replayed(folder).obs["mask"].all()
    policy, masks = rlrun.load(folder), np.eye(4, dtype=np.int8)
    inside = place == "observation"
    observation = {"observation": np.ones((4, 1)), "action_mask": masks} if inside else np.ones((4, 1))
    for deterministic in True, False:
        picks, _ = policy.predict(observation, deterministic=deterministic, action_masks=None if inside else masks)
        assert picks.tolist() == [1, 2, 3, 4]
    if place == "method":
        with pytest.raises(ValueError, match="action_masks="):
            policy(observation)
        return
    onnxruntime = pytest.importorskip("onnxruntime")
    main(["export", str(folder)])
    ones = np.ones((4, 1), np.float32)
    feed = {"observation.action_mask": masks, "observation.observation": ones}
    feed = feed if inside else {"observation": ones, "action_mask": masks != 0}
    assert onnxruntime.InferenceSession(folder / "policy.onnx").run(None, feed)[0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("double", [False, True])
def test_dqns_target_leaves_out_illegal_moves(double):
    from rlrun.experience.timestep import Transitions

    agent = parts(small("dqn"), f"env=tiny:Board algo.hidden=[] algo.clip_errors=false algo.double_q={double}").agent
    for weight, bias in agent.critic.parameters(), agent.critic_target.parameters():
        weight.data.zero_(), bias.data.copy_(torch.tensor([0.0, 2, 3, 9]))
    obs = {"vector": np.ones((1, 1), np.float32), "mask": np.array([[True, True, True, False]])}
    assert (
        agent.update(Transitions(obs, np.float32([[1, 0, 0, 0]]), np.float32([1]), np.float32([1]), obs))["loss/critic"]
        == 16
    )


def test_a_mask_of_the_wrong_size_is_named_and_can_be_ignored():
    with pytest.raises(ConfigError, match=r"action_masks\(\) must have an entry for each of 4 choices, and has 5"):
        parts("env=tiny:Board env.kwargs.size=5")
    assert parts("algo=ddpg env=Taxi env.action_masks=false").agent.obs.choices == 0


def test_a_subclass_that_forgets_the_mask_is_stopped():
    write(
        "mine.py",
        "from rlrun.algorithms.dqn import DQN\nclass Blind(DQN):\n    def policy(s, o): return s.critic(o)",
    )
    with pytest.raises(Error, match="the mask forbids"):
        train(small("dqn"), "env=tiny:Board algo._target_=mine.Blind steps=1")


def test_a3cs_workers_take_gradients_at_stale_weights_in_turn():
    own = "algo.hidden=[] algo.optimizer=sgd algo.actor_lr=1 algo.entropy_bonus=0 algo.log_std=0"
    agent = parts(tiny("Constant", "a3c"), own, "algo.freeze=[actor.log_std]").agent
    zero, action = {"vector": np.zeros((2, 1), np.float32)}, np.float32([[1], [3]])
    agent.improve(rlrun.agents.Samples(zero, action, *np.ones((3, 2), np.float32)))
    # Each gradient is a - mean. Had the second worker seen the first one's step, the sum would be 1 + 2.
    assert agent.actor.net[0].bias.item() == 4 and agent.behaviour(agent.tensors(zero)).z.ravel().tolist() == [1, 4]


def test_nfqca_does_one_bellman_step_for_each_episode():
    own = "algo.gamma=0.5 algo.critic_epochs=80 algo.actor_epochs=1 algo.noise_sigma=1 steps=15"
    run = train(tiny("Constant", "nfqca"), own)
    assert run.summary["updates"] == 3 and rlrun.load(run.dir).value([1.0]) == pytest.approx(1.75, abs=0.15)


@pytest.mark.parametrize(
    "module, algo, typed, full",
    [
        ("gymnasium_robotics", "ddpg", "fetchreach", "FetchReach-v4"),
        ("Box2D", "ppo", "LunarLander", "LunarLander-v3"),
        ("minigrid", "ppo", "MiniGrid-Empty-5x5", "MiniGrid-Empty-5x5-v0"),
        ("dm_control", "ddpg", "dm_control/cartpole-swingup", "dm_control/cartpole-swingup-v0"),
    ],
)
def test_a_suite_starts_by_name(module, algo, typed, full):
    from importlib.util import find_spec

    if not find_spec(module):
        pytest.skip(f"needs {module}")
    run = train(small(algo), f"env={typed} env.max_episode_steps=20 steps=60")
    assert run.summary["env"] == full and run.summary["updates"] > 0
    assert (
        rlrun.resume(run.dir, ["steps=70"]).summary["steps"] == 70
        and "restarts" not in (run.dir / "rlrun.log").read_text()
    )


def test_atari_learns_from_clipped_rewards_and_logs_the_games_own():
    pytest.importorskip("ale_py")
    own = "algo.n_envs=1 algo.warmup_steps=292 env.max_episode_steps=1000 steps=300 eval.every=0 eval.episodes=1"
    run = train("algo=dqn env=ALE/MsPacman", own)
    batch, agent = replayed(run.dir), rlrun.load(run.dir).agent
    assert batch.obs["image"].shape[1:] == (4, 84, 84) and 1 <= batch.reward.max() <= 3  # three steps of at most 1
    assert curve(run.dir, "train/return")[0][1] >= 50 and sum(x.numel() for x in agent.critic.parameters()) == 1_688_745


@pytest.mark.parametrize(
    "typed, module, extra",
    [
        ("ALE/Pong", "ale_py", "atari"),
        ("FetchPush", "gymnasium_robotics", "robotics"),
        ("MiniGrid-X", "minigrid", "minigrid"),
    ],
)
def test_a_missing_suite_gives_its_install_command(typed, module, extra, monkeypatch):
    load_suite.cache_clear()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigError, match=rf'pip install "\.\[{extra}\]"'):
        parts(f"env={typed}")
