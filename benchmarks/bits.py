"""The bit-flipping task of Andrychowicz et al. 2017: rlrun algo=dqn env=benchmarks/bits.py:Bits"""

import gymnasium as gym
import numpy as np


class Bits(gym.Env):
    def __init__(self, bits=15):
        self.bits, self.action_space = bits, gym.spaces.Discrete(bits)
        keys = "observation", "achieved_goal", "desired_goal"
        self.observation_space = gym.spaces.Dict({key: gym.spaces.MultiBinary(bits) for key in keys})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.goal = self.np_random.integers(2, size=(2, self.bits), dtype=np.int8)
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        self.state[action] ^= 1
        self.steps += 1
        there = bool(self.compute_terminated(self.state, self.goal, {}))
        return self.observe(), there - 1.0, there, self.steps == self.bits, {"is_success": there}

    def observe(self):
        return {"observation": self.state.copy(), "achieved_goal": self.state.copy(), "desired_goal": self.goal}

    def compute_terminated(self, achieved, desired, info):
        return (achieved == desired).all(-1)

    def compute_reward(self, achieved, desired, info):
        return self.compute_terminated(achieved, desired, info) - 1.0
