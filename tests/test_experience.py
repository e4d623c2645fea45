import numpy as np
import pytest
import tiny
import torch
from helpers import compose
from hypothesis import given
from hypothesis import strategies as st

from rlrun.envs.batch import Envs
from rlrun.envs.make import Recipe
from rlrun.envs.spaces import Actions, describe
from rlrun.envs.trial import examine
from rlrun.experience.noise import Noise
from rlrun.experience.replay import Replay
from rlrun.experience.returns import discounted_returns, gae
from rlrun.experience.rollout import Rollout
from rlrun.nn.encoder import Moments, random_shift
from rlrun.nn.random import Random

CONFIG = compose().env


def play(environments, steps, frames=1):
    n, supply = len(environments), iter([environments[0], *environments])
    recipe = Recipe(CONFIG.changed({"frame_stack": frames}), lambda: next(supply))
    found = examine(recipe, 0, play=False)
    envs = Envs(recipe, found, np.random.SeedSequence(0).spawn(n))
    envs.reset()
    return found.spaces, [envs.step(np.zeros((n, 1), np.float32), [True] * n) for _ in range(steps)]


def filled(spaces, timesteps, size, n_step=1):
    n = len(timesteps[0].done)
    replay = Replay(
        spaces.observations.shape, 1, size=size, steps=n * len(timesteps), n_envs=n, n_step=n_step, gamma=0.5
    )
    replay.allocate()
    for timestep in timesteps:
        replay.add(timestep)
    return replay


def test_returns_worked_out_on_paper():
    returns = discounted_returns(np.float32([1, 2, 4, 8, 16]), np.array([0, 0, 1, 0, 1], bool), 0.5)
    assert returns.tolist() == [3, 4, 4, 16, 16]


@pytest.mark.parametrize("terminated, expected", [(False, [2.25, 5]), (True, [1, 0])])
def test_gae_bootstraps_at_a_time_limit_only(terminated, expected):
    reward, value, next_value = np.float32([[1, 2], [1, 2], [2, 10]])
    ends = np.array([False, True])
    assert gae(reward, value, next_value, ends & terminated, ends, 0.5, 0.5).tolist() == expected


@given(st.lists(st.tuples(st.floats(-5, 5), st.floats(-5, 5)), min_size=1, max_size=20), st.floats(0, 1))
def test_gae_with_lambda_one_is_the_return_minus_the_value(rows, gamma):
    reward, value = np.array(rows).T
    last = np.arange(len(rows)) == len(rows) - 1
    advantage = gae(reward, value, np.roll(value, -1), last, last, gamma, 1.0)
    assert advantage + value == pytest.approx(discounted_returns(reward, last, gamma), abs=1e-4)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=3), st.integers(1, 4), st.integers(1, 40), st.booleans())
def test_replay_holds_true_transitions_after_wrapping(lengths, n_step, size, terminate):
    class Labelled(tiny.Counter):
        def observe(self):
            return np.float32([100 * self.length + self.t])

    spaces, timesteps = play([Labelled(length=length, terminate=terminate) for length in lengths], 150)
    replay = filled(spaces, timesteps, size, n_step)
    assert replay.observations > replay.capacity
    batch = replay.sample(200, np.random.default_rng(0))
    for obs, reward, discount, next_obs in zip(
        batch.obs["vector"][:, 0], *batch[2:4], batch.next_obs["vector"][:, 0], strict=True
    ):
        length, t = divmod(int(obs), 100)
        end = min(t + n_step, length)
        assert next_obs == 100 * length + end
        assert reward == np.polyval(range(end, t, -1), 0.5)
        assert discount == (0 if terminate and end == length else 0.5 ** (end - t))


def test_replay_stores_each_frame_once_and_rebuilds_the_stacks():
    spaces, timesteps = play([tiny.AnySpace("mixed"), tiny.AnySpace("mixed")], 200, frames=3)
    replay = filled(spaces, timesteps, 50)
    assert replay.tables["image"].dtype == np.uint8 and replay.tables["image"].shape[1:] == (3, 12, 16)
    seen = {
        step.obs["vector"][i].tobytes(): (step.obs["image"][i], step.next_obs["image"][i])
        for step in timesteps
        for i in (0, 1)
    }
    batch = replay.sample(300, np.random.default_rng(0))
    for key, image, next_image in zip(batch.obs["vector"], batch.obs["image"], batch.next_obs["image"], strict=True):
        assert np.array_equal([image, next_image], seen[key.tobytes()])
    first, second = timesteps[5].obs["image"][0], timesteps[6].obs["image"][0]  # a new episode
    assert np.array_equal(first[:3], first[6:]) and np.array_equal(second[3:6], first[6:])


def test_parallel_episodes_invent_no_row():
    _, timesteps = play([tiny.Counter(length=3), tiny.Counter(length=5)], 6)
    rollout = Rollout()
    for timestep in timesteps:
        rollout.add(timestep)
    data = rollout.take()
    assert data.obs["vector"][:, 0].tolist() == [0, 1, 2, 0, 1, 2, 0, 1, 2, 3, 4, 0]
    assert data.next_obs["vector"][:, 0].tolist() == [1, 2, 3, 1, 2, 3, 1, 2, 3, 4, 5, 1]
    assert np.flatnonzero(data.last).tolist() == [2, 5, 10, 11]


@given(
    st.sampled_from(
        ["box", "grid", "scalar", "integers", "discrete", "multi_discrete", "multi_binary", "tuple", "dict"]
    ),
    st.integers(0, 99),
)
def test_any_output_of_a_policy_decodes_to_a_valid_action(name, seed):
    actions = Actions(describe(tiny.SPACES[name], bounds=True))
    raw = 3 * np.random.default_rng(seed).standard_normal((4, actions.shape.size), np.float32)
    assert all(tiny.SPACES[name].contains(action) for action in actions.for_envs(raw))


def test_policy_units_span_each_dimension():
    actions = Actions(describe(tiny.OffCentre().action_space, bounds=True))
    assert actions.for_envs(np.float32([[-1, -1, -1], [0.5, 0.5, 0.5]])).tolist() == [[0, -10, 2], [0.75, 20, 2]]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=6))
def test_running_moments_equal_those_of_all_rows(sizes):
    rows = 100 + torch.randn(sum(sizes), 2, generator=torch.Generator().manual_seed(0))
    moments = Moments(2)
    for batch in rows.split(sizes):
        moments.update(batch)
    torch.testing.assert_close(
        (moments.mean, moments.var), (rows.mean(0), rows.var(0, correction=0)), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("theta", [0.15, 1])
def test_noise_has_the_memory_that_theta_gives_it(theta):
    noise, random = Noise(5000, 1), Random(np.random.SeedSequence(0))
    *_, before, after = [noise(torch.tensor(0.2), theta, random).clone()[:, 0] for _ in range(40)]
    assert np.corrcoef(before, after)[0, 1] == pytest.approx(1 - theta, abs=0.04)
    assert after.std() == pytest.approx(0.2 if theta == 1 else 0.38, rel=0.05)
    noise.reset(3)
    assert noise.x[3] == 0 and noise.x[4] != 0


def test_random_shift_moves_each_image_by_up_to_the_limit():
    image = torch.zeros(300, 2, 9, 9, dtype=torch.uint8)
    image[:, :, 4, 4] = 1
    shifted = random_shift({"image": image}, 1, Random(np.random.SeedSequence(0)))["image"]
    assert torch.equal(shifted[:, 0], shifted[:, 1])
    assert {tuple(x) for x in shifted[:, 0].nonzero()[:, 1:].tolist()} == {(y, x) for y in (3, 4, 5) for x in (3, 4, 5)}
