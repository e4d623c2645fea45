"""Tiny environments with known answers. Configs name them as env=tiny:Name."""

import os
import random
import signal
import sys
import time
import warnings

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def box(low=-1.0, high=1.0, shape=(1,)):
    return spaces.Box(low, high, shape, np.float32)


class Constant(gym.Env):
    """The same observation and a reward of 1, for `length` steps."""

    def __init__(self, length=5, terminate=False, truncate=True, discrete=False):
        self.observation_space = box(-np.inf, np.inf)
        self.action_space = spaces.Discrete(2) if discrete else box()
        self.length, self.terminate, self.truncate = length, terminate, truncate

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        self.begin()
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.t += 1
        end = self.t >= self.length
        reward = self.reward(action)
        return self.observe(), reward, end and self.terminate, end and self.truncate, self.info()

    def begin(self):
        pass

    def observe(self):
        return np.ones(1, np.float32)

    def reward(self, action):
        return 1.0

    def info(self):
        return {}


class Counter(Constant):
    """Observes the number of steps so far, and is rewarded with it. With `reuse`, in one array changed in place."""

    def __init__(self, reuse=False, **kwargs):
        super().__init__(**kwargs)
        self.reuse, self.array = reuse, np.zeros(1, np.float32)

    def observe(self):
        self.array[0] = self.t
        return self.array if self.reuse else self.array.copy()

    def reward(self, action):
        return float(self.t)

    def info(self):
        return {"t": self.t, "is_success": self.t == self.length, "terms": {"twice": 2.0 * self.t}, "name": "text"}


class Walk(Constant):
    """A drifting point that the action pushes, with episodes of random length."""

    def begin(self):
        self.x = self.np_random.normal()
        self.length = int(self.np_random.integers(5, 30))
        self.terminate = bool(self.np_random.integers(2))

    def observe(self):
        return np.array([self.x + 3], np.float32)

    def reward(self, action):
        self.x += 0.3 * float(np.sum(action)) + 0.1 * self.np_random.normal()
        return -abs(self.x)


class Levelled(Walk):
    """For curricula. It also remembers its episodes, and draws from every generator that a home-made one might."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.level, self.wind, self.episodes, self.rng = 0.0, 0.0, 0, np.random.default_rng(5)

    def begin(self):
        super().begin()
        self.episodes += 1

    def reward(self, action):
        self.x += 0.01 * (
            self.level + self.wind + self.episodes + self.rng.random() + np.random.rand() + random.random()
        )
        return super().reward(action)

    def push(self, wind):
        self.wind = wind

    def pid(self):
        return os.getpid()


class Unrepeatable(Walk):
    def begin(self):
        super().begin()
        self.x, self.length = time.time() % 1, 1000


class ShortOrLong(Constant):
    def begin(self):
        self.length = self.np_random.choice([1, 100])


class Lottery(Constant):
    """The reward is noise, which the policy's actions reshuffle but cannot improve."""

    def reward(self, action):
        return float(np.random.default_rng([int(self.np_random.integers(2**31)), *action.tobytes()]).normal())


class OffCentre(Constant):
    """One step; best at (0.8, 0, 2), and the last dimension has no room to move."""

    def __init__(self):
        super().__init__(length=1, terminate=True)
        self.action_space = spaces.Box(np.float32([0, -10, 2]), np.float32([1, 30, 2]))

    def reward(self, action):
        return -float(4 * (action[0] - 0.8) ** 2 + (action[1] / 20) ** 2)


class Unbounded(Constant):
    """Best at 3, or at 3 above `low`."""

    def __init__(self, bound="inf", low=None):
        super().__init__()
        limit = np.inf if bound == "inf" else np.finfo(np.float32).max
        self.action_space, self.best = box(-limit if low is None else low, limit), 3 + (low or 0)

    def reward(self, action):
        return -abs(float(action[0]) - self.best)


class Echo(Constant):
    """One step; the action must repeat the observation. Both are one of -1, 0 and 1."""

    def __init__(self):
        super().__init__(length=1, terminate=True)
        self.observation_space = self.action_space = spaces.Discrete(3, start=-1)

    def begin(self):
        self.shown = int(self.np_random.integers(-1, 2))

    def observe(self):
        return self.shown

    def reward(self, action):
        return float(action == self.shown)


class Offset(Constant):
    """One step; the action should have the sign of a signal of 0.1 on top of 100."""

    def __init__(self):
        super().__init__(length=1, terminate=True)

    def begin(self):
        self.sign = self.np_random.choice([-1, 1])

    def observe(self):
        return np.float32([100 + 0.1 * self.sign])

    def reward(self, action):
        return float(action[0] * self.sign)


class Faulty(Walk):
    """Goes wrong at its `at`-th step, in the way named."""

    def __init__(self, fault="none", at=100, **kwargs):
        super().__init__(**kwargs)
        self.fault, self.left = fault, at

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.left -= 1
        fault = self.fault if self.left == 0 and not os.environ.get("TINY_MENDED") else "none"
        if fault == "raise":
            raise RuntimeError("the simulator broke")
        if fault == "exit":
            sys.exit(0)
        if fault == "hang":
            time.sleep(1000)
        if fault == "stuck":  # outside Python, where no signal's handler runs
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            time.sleep(1000)
        if fault == "memory":
            raise MemoryError
        if fault == "warn":
            warnings.warn("the simulation is unstable", stacklevel=1)
        if fault.startswith("SIG"):
            for name in fault.split("-"):
                os._exit(9) if not hasattr(signal, name) else signal.raise_signal(signal.Signals[name])
                time.sleep(0.05)
        return observation * (np.nan if fault == "observation" else 1), np.inf if fault == "reward" else reward, *rest


PICTURE = spaces.Box(0, 255, (12, 16, 3), np.uint8)
SPACES = {
    "box": box(shape=(2,)),
    "grid": spaces.Box(-2, 3, (2, 3), np.float64),
    "scalar": spaces.Box(0, 1, (), np.float32),
    "integers": spaces.Box(-3, 9, (2,), np.int32),
    "discrete": spaces.Discrete(3, start=5),
    "multi_discrete": spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, -1], [0, 7]]),
    "multi_binary": spaces.MultiBinary((2, 2)),
    "tuple": spaces.Tuple([spaces.Discrete(2), box()]),
    "dict": spaces.Dict(a=box(shape=(2,)), b=spaces.Dict(c=spaces.Discrete(3), d=spaces.MultiBinary(2))),
    "image": PICTURE,
    "channels_first": spaces.Box(0, 255, (3, 12, 16), np.uint8),
    "grey": spaces.Box(0, 255, (12, 16), np.uint8),
    "mixed": spaces.Dict(camera=PICTURE, joints=box(shape=(2,))),
    "text": spaces.Text(4),
}


class AnySpace(Constant):
    def __init__(self, observes="box", acts="box"):
        super().__init__()
        self.observation_space, self.action_space = SPACES[observes], SPACES[acts]

    def observe(self):
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample()


class Scaled(gym.RewardWrapper):
    def __init__(self, env, factor):
        super().__init__(env)
        self.factor = factor

    def reward(self, reward):
        return self.factor * reward


class Board(Constant):
    """Of four moves, the highest legal one pays. `place` says where the mask is given; the observation hides it."""

    def __init__(self, place="method", size=4, **kwargs):
        super().__init__(**kwargs)
        self.place, self.size, self.action_space = place, size, spaces.Discrete(4, start=1)
        if place == "observation":
            self.observation_space = spaces.Dict(observation=box(), action_mask=spaces.MultiBinary(size))
        if place == "method":
            self.action_masks = lambda: self.mask.astype(bool).tolist()

    def begin(self):
        self.mask = self.np_random.integers(2, size=self.size, dtype=np.int8)
        self.mask[self.np_random.integers(self.size)] = 1

    def observe(self):
        return (
            {"observation": super().observe(), "action_mask": self.mask}
            if self.place == "observation"
            else super().observe()
        )

    def reward(self, action):
        assert self.mask[action - 1], "an illegal move"
        best = action - 1 == np.flatnonzero(self.mask)[-1]
        self.begin()
        return float(best)

    def info(self):
        return {"action_mask": self.mask} if self.place == "info" else {}

    def reset(self, **kwargs):
        return super().reset(**kwargs)[0], self.info()


class Slide(Constant):
    """A goal task on a line. Step t is at `start` + t whatever the action, and the goal is out of reach.

    Only one episode in `moves` leaves its start.
    """

    def __init__(self, ends=False, batched=True, bonus=0.0, moves=1, **kwargs):
        super().__init__(**kwargs)
        line = box(-np.inf, np.inf)
        self.observation_space = spaces.Dict(observation=line, achieved_goal=line, desired_goal=line)
        self.batched, self.bonus, self.moves = batched, bonus, moves
        if ends:
            self.compute_terminated = lambda *goals: self.compute_reward(*goals) == 0

    def begin(self):
        self.start = 100 * int(self.np_random.integers(1000))

    def observe(self):
        here = np.float32([self.start + self.t * (self.start // 100 % self.moves == 0)])
        return {"observation": here, "achieved_goal": here, "desired_goal": np.float32([-1])}

    def reward(self, action):
        return -1.0 + self.bonus

    def compute_reward(self, achieved, desired, info):
        return -1.0 * (np.any(achieved != desired, -1) if self.batched else np.any(achieved != desired))
