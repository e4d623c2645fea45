"""Steps several environments together, here or in workers, and can bring them back to the middle of their episodes."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from rlrun.envs.make import Env, Recipe
from rlrun.envs.memory import Changes
from rlrun.envs.simulator import Simulator, new_rows
from rlrun.envs.trial import Findings
from rlrun.envs.workers import IDLE, Board, Calls, Worker, context_for
from rlrun.errors import Error, NotFinite, first_line
from rlrun.experience.timestep import Arrays, Timestep


@dataclass
class Episode:
    """Its seed, its actions and what callbacks changed are enough to play it again."""

    env: int
    seed: int
    total: float = 0.0
    actions: list[np.ndarray] = field(default_factory=list)  # of all environments, at each of its steps
    changes: list[tuple[int, Changes]] = field(default_factory=list)  # by step; -1 is before the reset
    info: dict[str, float] = field(default_factory=dict)  # filled in when it ends
    ended_at: int = 0  # the step of the run

    @property
    def length(self) -> int:
        return len(self.actions)


class Envs:
    """An environment resets in the step that ends its episode, so every row of a Timestep is a real transition.

    Where the environments run changes no result. A step that fails leaves the record as it was before that step.
    """

    obs: Arrays

    def __init__(
        self,
        recipe: Recipe,
        found: Findings,
        seeds: Sequence[np.random.SeedSequence],
        shares: Sequence[int] = (),
        env: Env | None = None,
    ) -> None:
        """Each of `shares` is the number of environments for a worker. `env` is an instance to use, and leave open."""
        self.num_envs, self.observations, self.actions = len(seeds), found.spaces.observations, found.spaces.actions
        self.generators = [np.random.default_rng(seed) for seed in seeds]
        self.workers: list[Worker] = []
        self.why_no_workers, self.begun, self.opened = "", False, ExitStack()
        self.rows = new_rows(found.spaces, self.num_envs)
        numbers = [int(seed.generate_state(1)[0]) for seed in seeds]
        with self.opened:
            if shares:
                self._start_workers(recipe, found, numbers, shares)
            own = self.workers[0].rows.start if self.workers else self.num_envs
            self.simulators: list[Simulator] = []
            for i in range(own):
                self.simulators.append(Simulator(recipe, found.spaces, self.rows, i, numbers[i], env))
                if env is None:
                    self.opened.callback(self.simulators[-1].close)
            self.opened = self.opened.pop_all()
        self.episodes = [Episode(i, self._next_seed(i)) for i in range(self.num_envs)]
        self.first_seeds = [episode.seed for episode in self.episodes]
        self.memories: list[Changes | None] = [None] * self.num_envs  # each as of the first of its `earlier` episodes
        self.earlier: list[list[Episode]] = [[] for _ in seeds]
        self.finished: list[Episode] = []

    def reset(self) -> None:
        self._each("reset", {episode.env: (episode.seed,) for episode in self.episodes})
        self.obs, self.begun = self._encode(None, True), True

    def step(self, action: np.ndarray, active: list[bool]) -> Timestep:
        self.begin_step(action, active)
        return self.end_step(action, active)

    def begin_step(self, action: np.ndarray, active: list[bool]) -> None:
        """Sets the workers going."""
        if not _finite(action):
            raise NotFinite("the policy's action is not finite")
        if "mask" in self.obs:
            self._require_legal(action, active)
        if self.workers:
            self.board.action[:], self.board.active[:] = action, active
            for worker in self.workers:
                worker.begin_step()

    def end_step(self, action: np.ndarray, active: list[bool]) -> Timestep:
        """Afterwards, `finished` holds the episodes that this step ended."""
        work = self.simulators, self.actions.for_envs(action) if self.simulators else (), active
        outcomes = [x.step(own) if playing else IDLE for x, own, playing in zip(*work, strict=False)]
        for worker in self.workers:
            outcomes += worker.end_step()
        reward, terminated, done = map(list, zip(*outcomes, strict=True))
        if not math.isfinite(sum(reward)):
            raise NotFinite("the environment's reward is not finite")
        timestep = Timestep(self.obs, action, reward, self._encode(self.obs, False), terminated, done, active)
        obs, endings = timestep.next_obs, {}
        if True in done:
            endings = self._reset([i for i, ended in enumerate(done) if ended])
            obs = self._encode(timestep.obs, done)

        for episode, gained, playing in zip(self.episodes, reward, active, strict=True):
            if playing:
                episode.total += gained
                episode.actions.append(action)
        self.obs, self.finished = obs, [self._turn_over(i, *ending) for i, ending in endings.items()]
        return timestep

    def close(self) -> None:
        self.opened.close()

    # As on Gymnasium's vector environments.

    def set_attr(self, name: str, values: Any) -> None:
        """One value for all, or a list or tuple with one for each."""
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ValueError(f"set_attr({name!r}) got {len(values)} values for {self.num_envs} environments.")
        self._change("set_attr", {i: (name, value) for i, value in enumerate(values)})

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        return self._change("call", dict.fromkeys(range(self.num_envs), (name, args, kwargs)))

    # Resuming.

    def snapshot(self) -> dict[str, Any]:
        return {
            "generators": [generator.bit_generator.state for generator in self.generators],
            "memories": self.memories,
            "episodes": [
                [[e.seed, np.array([rows[e.env] for rows in e.actions]), e.changes] for e in (*earlier, now)]
                for earlier, now in zip(self.earlier, self.episodes, strict=True)
            ],
            "totals": [episode.total for episode in self.episodes],
            "obs": self.obs,
        }

    def restore(self, state: dict[str, Any]) -> list[int]:
        """Play each episode again. Returns the environments that did not arrive where they were, and restarted."""
        self.memories, self.begun = state["memories"], True
        for i, episodes in enumerate(state["episodes"]):
            self.generators[i].bit_generator.state = state["generators"][i]
            *self.earlier[i], self.episodes[i] = (
                Episode(
                    i, seed, state["totals"][i], [np.broadcast_to(x, (self.num_envs, len(x))) for x in actions], changes
                )
                for seed, actions, changes in episodes
            )
        calls = zip(self.first_seeds, self.memories, state["episodes"], strict=True)
        totals, newest = self._each("replay", dict(enumerate(calls))), self.observations.encode(self.rows)
        restarted = [
            i
            for i, total in totals.items()
            if total != state["totals"][i]
            or not all(np.array_equal(now[i], state["obs"][key][i, -len(now[i]) :]) for key, now in newest.items())
        ]
        for i, ending in self._reset(restarted).items():
            self._turn_over(i, *ending)
        fresh = self._encode(None, True)
        self.obs = {key: rows.copy() for key, rows in state["obs"].items()}
        for key, rows in self.obs.items():
            rows[restarted] = fresh[key][restarted]
        return restarted

    def _start_workers(self, recipe: Recipe, found: Findings, seeds: list[int], shares: Sequence[int]) -> None:
        self.board = Board(found.spaces, self.num_envs, partial(context_for(recipe).RawArray, "b"))
        edges = (self.num_envs - sum(shares) + np.cumsum([0, *shares])).tolist()
        try:
            with ExitStack() as started:
                for start, stop in pairwise(edges):
                    self.workers.append(Worker(recipe, found, self.board, range(start, stop), seeds))
                    started.callback(self.workers[-1].close)
                for worker in self.workers:
                    worker.wait_until_ready(3 * found.seconds * len(worker.rows))
                self.opened.push(started.pop_all())
            self.rows = self.board.rows
        except Exception as error:
            self.workers, self.why_no_workers = [], first_line(error)

    def _each(self, method: str, calls: Calls) -> dict[int, Any]:
        """Call a method of some of the simulators."""
        theirs = {worker: own for worker in self.workers if (own := {i: calls[i] for i in worker.rows if i in calls})}
        for worker, own in theirs.items():
            worker.begin_calls(method, own)
        with ExitStack() as waiting:  # also after an error, which a callback may catch, so that no answer is left over
            results: dict[int, Any] = {}
            for worker in theirs:
                waiting.callback(lambda worker=worker: results.update(worker.end_calls()))  # type: ignore[misc]
            results.update(
                {i: getattr(self.simulators[i], method)(*x) for i, x in calls.items() if i < len(self.simulators)}
            )
        return {i: results[i] for i in calls}

    def _change(self, method: str, calls: Calls) -> tuple[Any, ...]:
        results = self._each(method, calls)
        for i, (_, change) in results.items():
            if change:
                self.episodes[i].changes.append((self.episodes[i].length if self.begun else -1, change))
        return tuple(result for result, _ in results.values())

    def _require_legal(self, action: np.ndarray, active: list[bool]) -> None:
        scores, start = action[:, self.actions.shape.continuous :], 0
        for n in self.actions.shape.choices:
            legal, picks = self.obs["mask"][:, start : start + n], scores[:, start : start + n].argmax(1)
            if (legal.any(1) & ~legal[np.arange(len(picks)), picks] & active).any():
                raise Error("The algorithm chose an action that the mask forbids. Its scores must go through `masked`.")
            start += n

    def _next_seed(self, i: int) -> int:
        return int(self.generators[i].integers(2**31))

    def _reset(self, rows: list[int]) -> dict[int, tuple[int, Any]]:
        """The new seed and the Ending, for each."""
        states = [self.generators[i].bit_generator.state for i in rows]
        seeds = {i: (self._next_seed(i),) for i in rows}
        try:
            return {i: (seeds[i][0], ending) for i, ending in self._each("reset", seeds).items()}
        except BaseException:
            for i, state in zip(rows, states, strict=True):
                self.generators[i].bit_generator.state = state
            raise

    def _turn_over(self, i: int, seed: int, ending: Any) -> Episode:
        """Returns the episode that has ended."""
        ended, self.episodes[i] = self.episodes[i], Episode(i, seed)
        ended.info, ended.total = ending.info, ended.total if ending.raw_return is None else ending.raw_return
        if ending.memory is None:
            self.earlier[i].append(ended)
        else:
            self.memories[i], self.earlier[i] = ending.memory, []
        return ended

    def _encode(self, before: Arrays | None, first: Any) -> Arrays:
        obs = self.observations.encode(self.rows)
        if "vector" in obs and not _finite(obs["vector"]):
            raise NotFinite("the environment's observation is not finite")
        return self.observations.stack(before, obs, first)


def _finite(x: np.ndarray) -> bool:
    # The first test is the quicker, but large values overflow it.
    return math.isfinite(np.vdot(x, x)) or bool(np.isfinite(x).all())
