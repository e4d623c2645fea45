"""On-policy experience, kept until the next update."""

from typing import Any

import numpy as np

from rlrun.errors import Error
from rlrun.experience.timestep import Timestep, Trajectories


class Rollout:
    def __init__(self) -> None:
        self.steps: list[Timestep] = []
        self.limit = float("inf")  # steps that memory has room for

    def __len__(self) -> int:
        return len(self.steps)

    def add(self, step: Timestep) -> None:
        self.steps.append(step)
        if len(self.steps) > self.limit:
            raise Error(
                "The experience for one update has outgrown this machine's memory. "
                "Lower algo.episodes, algo.n_envs or env.max_episode_steps."
            )

    def end_episode(self, env: int) -> None:
        """Treat the episode as cut off after its latest step."""
        if self.steps:
            self.steps[-1].done[env] = True

    def take(self) -> Trajectories:
        """Everything collected, one environment after another. Leaves the rollout empty."""
        obs, action, reward, next_obs, terminated, done, active = zip(*self.steps, strict=True)
        self.steps = []
        keep = np.array(active).T

        def rows(column: Any, dtype: type | None = None) -> np.ndarray:
            return np.array(column, dtype).swapaxes(0, 1)[keep]

        return Trajectories(
            {key: rows([step[key] for step in obs]) for key in obs[0]},
            rows(action),
            rows(reward, np.float32),
            {key: rows([step[key] for step in next_obs]) for key in obs[0]},
            rows(terminated),
            rows([*done[:-1], [True] * len(keep)]),
        )

    def snapshot(self) -> dict[str, Any]:
        # One array per field: thousands of tiny ones are slow to save.
        columns = [
            {key: np.array([row[key] for row in column]) for key in column[0]}
            if isinstance(column[0], dict)
            else np.array(column)
            for column in zip(*self.steps, strict=True)
        ]
        return {"length": len(self), "columns": columns}

    def restore(self, state: dict[str, Any]) -> None:
        self.steps = []
        for t in range(state["length"]):
            obs, action, reward, next_obs, *flags = state["columns"]
            before, after = ({key: rows[t] for key, rows in column.items()} for column in (obs, next_obs))
            self.add(Timestep(before, action[t], reward[t].tolist(), after, *(flag[t].tolist() for flag in flags)))
