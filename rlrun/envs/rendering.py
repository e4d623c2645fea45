"""Rendering with no display or in a window, and pictures as observations."""

import os
import subprocess
import sys
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from rlrun.errors import ConfigError, missing_extra

PROBE = "import mujoco; mujoco.GLContext(16, 16).make_current()"


def prepare_rendering(env: gym.Env[Any, Any]) -> None:
    if env.render_mode != "rgb_array":
        raise ConfigError("Pixels and video need an environment that renders with render_mode='rgb_array'.")
    if not hasattr(env.unwrapped, "mujoco_renderer"):
        return
    model, renderer = env.unwrapped.model, env.unwrapped.mujoco_renderer  # type: ignore[attr-defined]
    # Gymnasium's default camera stands still, and anything that walks soon leaves the picture.
    cameras = [model.cam(i).name for i in range(model.ncam)]
    if renderer.camera_id == -1 and "track" in cameras:
        renderer.camera_id = cameras.index("track")
    # These effects make software rendering about 30 times slower.
    model.vis.quality.shadowsize = model.vis.quality.offsamples = 0
    model.mat_reflectance[:] = 0
    choose_backend()


def choose_backend() -> None:
    """dm_control reads the choice when it is imported, and Gymnasium when it first draws."""
    if sys.platform != "linux" or os.environ.get("MUJOCO_GL") or os.environ.get("DISPLAY"):
        return
    for backend in "egl", "osmesa":
        # In a process of its own, since a backend that fails can crash, or spoil the next one.
        probe = subprocess.run(
            [sys.executable, "-c", PROBE], env={**os.environ, "MUJOCO_GL": backend}, capture_output=True
        )
        if probe.returncode == 0:
            os.environ["MUJOCO_GL"] = backend
            return
    raise ConfigError(
        "MuJoCo cannot render here: there is no display, and neither EGL nor OSMesa works. "
        "On Debian or Ubuntu, run: apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri"
    )


def render(env: gym.Env[Any, Any]) -> np.ndarray:
    viewer = getattr(getattr(env.unwrapped, "mujoco_renderer", None), "viewer", None)
    if viewer:
        viewer.make_context_current()  # another environment may have drawn since
    try:
        return np.asarray(env.render(), np.uint8)
    except gym.error.DependencyNotInstalled:
        raise missing_extra("Rendering this environment", "pixels") from None
    except Exception as error:
        if type(error).__module__.startswith(("mujoco", "glfw")):
            raise ConfigError(f"MuJoCo cannot render here, as OpenGL failed: {error}") from None
        raise


def require_display() -> None:
    if not find_spec("pygame"):
        raise missing_extra("--watch", "pixels")
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"))):
        raise ConfigError("--watch needs a display, and there is none. Use --video walk.mp4.")


class Window(gym.Wrapper[Any, Any, Any, Any]):
    """Shows each step, at the environment's pace. Closing it is like Ctrl-C."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        import pygame

        super().__init__(env)
        self._clock = pygame.time.Clock()

    def step(self, action: Any) -> Any:
        import pygame

        result = self.env.step(action)
        frame = pygame.surfarray.make_surface(render(self.env).swapaxes(0, 1))
        pygame.display.init()
        if not (screen := pygame.display.get_surface()):
            scale = max(1, 480 // max(frame.get_size()))
            screen = pygame.display.set_mode([scale * side for side in frame.get_size()])
            pygame.display.set_caption("rlrun")
        screen.blit(pygame.transform.scale(frame, screen.get_size()), (0, 0))
        pygame.display.flip()
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            raise KeyboardInterrupt
        self._clock.tick(self.metadata.get("render_fps") or 30)
        return result


class Pixels(gym.ObservationWrapper[Any, Any, Any]):
    """Replaces the observation with a small picture of the scene."""

    def __init__(self, env: gym.Env[Any, Any], size: int) -> None:
        super().__init__(env)
        self.size = size
        self.observation_space = gym.spaces.Box(0, 255, (size, size, 3), np.uint8)
        if renderer := getattr(env.unwrapped, "mujoco_renderer", None):
            renderer.width = renderer.height = size

    def observation(self, observation: Any) -> np.ndarray:
        picture = Image.fromarray(render(self.env))
        return np.asarray(picture.resize((self.size, self.size), Image.Resampling.BOX, reducing_gap=1.0))
