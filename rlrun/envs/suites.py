"""Loads other people's suites, and gives their environments the usual preprocessing."""

import io
from contextlib import redirect_stderr, suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.config.suites import suite_of
from rlrun.envs.rendering import choose_backend
from rlrun.envs.wrappers import RawReward
from rlrun.errors import ConfigError, missing_extra

ALSO_NEEDED = {"ale_py": "cv2", "shimmy": "dm_control"}


@cache
def load_suite(env_id: str) -> None:
    if "dm_control/" in env_id.lower():
        with suppress(ConfigError):  # it may never draw
            choose_backend()
    if suite := suite_of(env_id):
        if env_id in gym.registry and not find_spec(suite.module):
            return  # the user's own, of a like name
        if not (find_spec(suite.module) and find_spec(ALSO_NEEDED.get(suite.module, suite.module))):
            raise missing_extra(f"env={env_id}", suite.extra)
        with redirect_stderr(io.StringIO()):  # notices about its other environments
            module = import_module(suite.module)
        if suite.module == "ale_py":
            module.ALEInterface.setLoggerMode(module.LoggerMode.Error)
    if (suite and suite.module == "gymnasium_robotics") or env_id.startswith("gymnasium_robotics:"):
        _mend_robotics()


def _mend_robotics() -> None:
    """gymnasium-robotics 1.4 looks for a joint's type, a NumPy integer, in a tuple of MuJoCo's enums, which newer
    MuJoCo finds unequal. Holding MuJoCo back would rule out dm_control, so its helpers get the enums as integers."""
    import mujoco
    from gymnasium_robotics.utils import mujoco_utils

    if np.int32(mujoco.mjtJoint.mjJNT_HINGE) not in (mujoco.mjtJoint.mjJNT_HINGE,):
        joints = {
            name: int(getattr(mujoco.mjtJoint, name)) for name in dir(mujoco.mjtJoint) if name.startswith("mjJNT")
        }
        mujoco_utils.mujoco = SimpleNamespace(**vars(mujoco) | {"mjtJoint": SimpleNamespace(**joints)})


def preprocessed(env: gym.Env[Any, Any], kind: str) -> gym.Env[Any, Any]:
    if kind == "minigrid":
        return OneHotView(env)
    # An episode is a whole game. The agent learns from clipped rewards, and the logs get the game's own.
    env = gym.wrappers.AtariPreprocessing(env, noop_max=30, frame_skip=4, screen_size=84)
    return gym.wrappers.ClipReward(RawReward(env), -1, 1)


class OneHotView(gym.ObservationWrapper[Any, Any, Any]):
    """A MiniGrid agent's view is no picture: each cell has an object, a colour and a state. The mission is left out."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX, STATE_TO_IDX

        super().__init__(env)
        sizes = len(OBJECT_TO_IDX), len(COLOR_TO_IDX), len(STATE_TO_IDX) + 1  # or the agent's direction
        cells = int(np.prod(env.observation_space["image"].shape[:2]))  # type: ignore[index]
        self._starts = (np.arange(cells)[:, None] * sum(sizes) + np.cumsum([0, *sizes[:2]])).ravel()
        self.observation_space = gym.spaces.Box(0, 1, (cells * sum(sizes),), np.float32)

    def observation(self, observation: Any) -> np.ndarray:
        features = np.zeros(self.observation_space.shape or (), np.float32)
        features[self._starts + observation["image"].ravel()] = 1
        return features
