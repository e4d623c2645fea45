"""One update of each off-policy algorithm, worked out on paper.

Networks are linear. The batch is one transition, from s = 1 to s' = 2 with a = 0, r = 1 and a discount of 0.5.
"""

import math

import numpy as np
import pytest
import torch
from helpers import parts

from rlrun.experience.noise import smoothed
from rlrun.experience.timestep import Transitions
from rlrun.nn.encoder import Moments
from rlrun.nn.random import Random
from rlrun.nn.shapes import ActionShape


def agent_with(overrides, **layers):
    """Each layer is given as rows of [weights..., bias]. Steps are plain gradient descent at a rate of 0.1."""
    agent = parts("tuned=false env=tiny:Constant algo.hidden=[] algo.optimizer=sgd algo.critic_lr=0.1", overrides).agent
    for name, rows in layers.items():
        values, (weight, bias) = torch.tensor(rows, dtype=torch.float32), getattr(agent, name).parameters()
        weight.data, bias.data = values[:, :-1].reshape(weight.shape).clone(), values[:, -1].reshape(bias.shape).clone()
    agent.random.draw = lambda kind, shape: torch.ones(shape)
    return agent


def batch(action=(0,)):
    s, next_s = ({"vector": np.float32([[x]])} for x in (1, 2))
    return Transitions(s, np.float32([action]), np.float32([1]), np.float32([0.5]), next_s)


def flat(network):
    return pytest.approx(torch.cat([x.flatten() for x in network.parameters()]).tolist(), abs=1e-5)


def test_ddpg():
    layers = {"actor": [[0, 0]], "actor_target": [[0, 100]], "critic": [[1, 2, 0]], "critic_target": [[3, 4, 0]]}
    agent = agent_with("algo=ddpg algo.actor_lr=0.1 algo.tau=0.25", **layers)
    # y = 1 + (3 * 2 + 4 * 1) / 2 = 6 and Q = 1, so the weight of s and the bias each gain 0.1 * 2 * 5.
    assert agent.update(batch())["loss/critic"] == 25 and flat(agent.critic) == [2, 2, 1]
    assert flat(agent.actor) == [0.2, 0.2]  # dQ/da = 2
    assert flat(agent.critic_target) == [2.75, 3.5, 0.25] and flat(agent.actor_target) == [0.05, 75.05]


@pytest.mark.parametrize("noise, y", [("null", 3), (0.2, 4), (5, 5.5)])
def test_td3_takes_the_lower_target_at_a_smoothed_action(noise, y):
    layers = {"actor_target": [[0, 0]], "critic": [[0, 0, 0]] * 2, "critic_target": [[9, 0, 0], [2, 10, 0]]}
    agent = agent_with(f"algo=td3 algo.target_noise={noise}", **layers)
    # The second target is the lower: 4 + 10 a', where a' is 0, 0.2, or clipped to 0.5.
    assert agent.update(batch())["loss/critic"].item() == pytest.approx(2 * y**2)


def test_td3s_actor_follows_only_the_first_critic():
    agent = agent_with("algo=td3 algo.actor_lr=0.1", actor=[[0, 0]], critic=[[0, 3, 5], [0, -7, 0]])
    agent.update_actor(batch().obs)
    assert flat(agent.actor) == [0.3, 0.3]


def test_sac_adds_entropy_to_the_lower_target():
    layers = {"actor": [[0, -1], [0, 0]], "critic": [[0, 0, 0]] * 2, "critic_target": [[9, 0, 0], [2, 0, 0]]}
    # A mean of -1 and a draw of 1 give a' = tanh(0), where the slope is 1: log pi = -0.5 - 0.919.
    y = 1 + (4 + 2 * 1.419) / 2
    loss = agent_with("algo=sac algo.alpha=2", **layers).update(batch())["loss/critic"]
    assert math.sqrt(loss.item()) == pytest.approx(y, abs=1e-3)


@pytest.mark.parametrize("double, y", [(False, 6), (True, 2)])
def test_double_q_lets_the_online_network_choose(double, y):
    own = f"algo=dqn env.kwargs.discrete=true algo.double_q={double} algo.clip_errors=false"
    agent = agent_with(own, critic=[[1, 0], [0, 0]], critic_target=[[1, 0], [5, 0]])
    assert agent.update(batch((0, 1)))["loss/critic"] == y**2  # Q(s, 1) = 0, and the target's values are 2 and 10


def test_target_noise_keeps_a_choice_on_the_simplex():
    action = torch.tensor([[0.9, 0.98, 0.01, 0.01]]).expand(500, 4)
    noisy = smoothed(action, torch.tensor(0.3), 0.5, Random(np.random.SeedSequence(0)), ActionShape(1, (3,)))
    assert (
        noisy[:, 1:].min() >= 0 and torch.allclose(noisy[:, 1:].sum(1), torch.ones(500)) and noisy.std(0).min() > 0.05
    )


def test_a_feature_that_barely_moves_is_not_blown_up():
    moments = Moments(2, floor=parts("").agent.obs_floor)
    moments.update(torch.tensor([[1.0, -2], [1.0, 2]]))
    assert moments(torch.tensor([1.001, 1])).tolist() == pytest.approx([0.1, 0.5], abs=1e-3)
