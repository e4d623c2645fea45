"""What a run logs about its health, and what it says when it does not learn."""

import json
import math

import numpy as np
import pytest
import tiny as environments
import torch
from helpers import ALGORITHMS, broken_and_resumed, curve, events, parts, same_weights, small, tiny, train

import rlrun
from rlrun.agents.diagnostics import explained_variance
from rlrun.errors import Error
from rlrun.main import main


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_each_algorithm_logs_its_measures(algo):
    run = train(tiny("Walk", algo), "steps=200 log_every=50", "algo.weight=advantage" * (algo == "reinforce"))
    wanted = {"grad_norm/critic", "eval/q", "eval/discounted_return", "train/largest_feature"}
    wanted |= set() if algo == "dqn" else {"grad_norm/actor", "train/saturation"}
    if algo in ("reinforce", "a2c", "a3c", "ppo", "trpo"):
        wanted |= {"train/kl", "train/explained_variance", *["train/clip_fraction"] * (algo == "ppo")}
    assert wanted <= {value.tag for _, value in events(run.dir)}
    assert all(len(steps := [step for step, _ in curve(run.dir, tag)]) == len(set(steps)) for tag in wanted)


def test_measures_resume_and_change_nothing():
    common = tiny("Walk", "ppo"), "steps=400 log_every=40 checkpoint.every=100"
    resumed, unbroken = broken_and_resumed(*common, at=250)
    assert all(curve(resumed, tag) == curve(unbroken, tag) != [] for tag in ("train/kl", "grad_norm/actor", "eval/q"))
    assert same_weights(unbroken, train(*common, "log_every=1000").dir)


def test_a_gradients_norm_is_taken_before_clipping():
    agent = parts(tiny("Constant", "ppo"), "algo.hidden=[]").agent
    weight, bias = agent.critic.net.parameters()
    agent.critic_optimizer.minimize((3 * weight + 4 * bias).sum())
    assert agent.metric_values() == {"grad_norm/critic": 5}


def test_explained_variance():
    target = np.float32([0, 2, 4, 6])
    assert [explained_variance(x, target)["train/explained_variance"] for x in (target + 9, target / 2)] == [1, 0.75]


@pytest.mark.parametrize("terminate", [True, False])
def test_q_is_set_against_what_was_earned(terminate):
    run = train(tiny("Counter", "dqn"), f"steps=1 algo.gamma=0.5 env.kwargs.length=3 env.kwargs.terminate={terminate}")
    policy = rlrun.load(run.dir)
    earned = 1 + 2 / 2 + 3 / 4 + (0 if terminate else policy.value([3.0]) / 8)
    assert curve(run.dir, "eval/discounted_return")[-1][1] == pytest.approx(earned)
    assert curve(run.dir, "eval/q")[-1][1] == pytest.approx(max(policy.q([0.0], action) for action in (0, 1)))


def test_the_curve_starts_with_the_untrained_policy():
    common = tiny("Walk", "ddpg"), "algo.actor_lr=0.01"
    untrained, run = train(*common, "steps=1"), train(*common, "steps=100 stop_at_return=-1e9")
    assert run.summary["evaluations"][0] == [0, untrained.eval_return] and run.summary["steps"] == 100
    assert [step for step, _ in train(*common, "steps=1 eval.every=0").summary["evaluations"]] == [1]


class Fickle(environments.Constant):
    """Succeeds midway in every episode, and at the end in some."""

    def info(self):
        return {"is_success": True} if self.t == 2 or (self.t == 5 and self.np_random.random() < 0.3) else {}


def test_success_goes_by_the_last_info(capsys):
    run = train("env=test_diagnostics:Fickle steps=1 eval.episodes=200")
    capsys.readouterr()
    main(["eval", str(run.dir), "--json"])
    success = json.loads(capsys.readouterr().out)["success"]
    assert success == run.summary["eval_success"] == pytest.approx(curve(run.dir, "eval/success")[-1][1])
    assert 0.2 < success < 0.4 and not curve(train("env=tiny:Constant steps=1").dir, "eval/success")


class Triad(environments.Constant):
    """The state that the critic bootstraps from is ten times the only one that it learns on."""

    def begin(self):
        self.length = 1

    def observe(self):
        return np.float32([10**self.t])


class Distant(environments.Walk):
    def observe(self):
        return 1000 * super().observe()

    def reward(self, action):
        return super().reward(0)


@pytest.mark.parametrize(
    "algo, typed, words",
    [
        ("ddpg", "env=tiny:Walk steps=40", "no update. Raise steps, or lower algo.warmup_steps"),
        ("ppo", "env=tiny:Walk steps=40", "no update. Raise steps, or lower algo.rollout_steps"),
        ("ddpg", "env=Pendulum steps=400 algo.actor_lr=1", "saturated at their bounds. Raise algo.pre_tanh_penalty"),
        ("a2c", "env=CartPole steps=400 algo.actor_lr=1", "no longer explores. Raise algo.entropy_bonus"),
        ("dpg", "env=test_diagnostics:Triad steps=200 algo.hidden=[] algo.critic_lr=1", "has run away"),
        ("ppo", "env=test_diagnostics:Distant steps=200", "Set algo.normalize_obs=true"),
    ],
)
def test_a_hint_names_the_cause_and_the_key_once(algo, typed, words, capsys):
    run = train(small(algo), typed, "eval.every=100 eval.episodes=5")
    output = capsys.readouterr().out
    assert output.count(words) == 1 and "may not be learning" in output and words in " ".join(run.summary["hints"])


@pytest.mark.parametrize(
    "typed", ["algo=ppo env=tiny:Echo algo.entropy_bonus=0 algo.actor_lr=0.03", "algo=ddpg env=tiny:Offset"]
)
def test_a_policy_that_is_rightly_certain_or_extreme_gets_no_hint(typed):
    own = (
        "algo.rollout_steps=64"
        if "ppo" in typed
        else "algo.warmup_steps=200 algo.pre_tanh_penalty=0 algo.actor_lr=0.02"
    )
    run = train(typed, own, "algo.hidden=[16] steps=1600 eval.episodes=40 log_every=100")
    extreme = curve(run.dir, "train/entropy" if "ppo" in typed else "train/saturation")[-1][1]
    assert run.eval_return > 0.98 and (extreme < 0.01 or extreme == 1) and not run.summary["hints"]


def test_q_takes_raw_observations_and_actions():
    policy = rlrun.load(train(small("td3"), "env=tiny:OffCentre steps=150 algo.normalize_obs=true").dir)
    s, centred = policy.agent.encoder({"vector": torch.ones(1, 1)}), torch.tensor([[0.5, -1, 0]])
    assert policy.q([1], [0.75, -10, 2]) == pytest.approx(policy.agent.critic(s, centred).min().item())
    batch = np.ones((3, 1))
    policy.agent.actor.net[-1].weight.data[2] = policy.agent.actor.net[-1].bias.data[2] = 0  # that one cannot move
    assert policy.value(batch) == pytest.approx(policy.q(batch, policy(batch)), abs=1e-5) and policy.value(
        batch
    ).shape == (3,)
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        policy.q([1], [0.5])


def test_a_value_that_was_not_learned_is_refused():
    plain, q = (rlrun.load(train(tiny("Walk", "reinforce"), f"steps=1 algo.weight={x}").dir) for x in ("return", "q"))
    assert math.isfinite(q.q([1.0], [0.0]))
    with pytest.raises(Error, match=r"reinforce has not learned V\(s\)"):
        plain.value([1.0])
