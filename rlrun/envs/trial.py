"""Plays a few steps before training: does the environment keep its contract, are its instances independent, how long
does a step take, and which global generators does it draw from?"""

import copy
import inspect
import math
import re
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from typing import Any

import cloudpickle

from rlrun.envs.goals import has_goals, try_judging
from rlrun.envs.make import Env, Recipe, episode_limit, is_gymnasiums, layers
from rlrun.envs.masks import find_mask, legal_sample
from rlrun.envs.memory import LIMIT, Memory
from rlrun.envs.rendering import render
from rlrun.envs.simulator import Simulator, new_rows
from rlrun.envs.spaces import Spaces
from rlrun.errors import ConfigError, first_line
from rlrun.system import attributes
from rlrun.system.imports import is_ours, users_modules
from rlrun.system.seeds import global_states, globals_kept, is_random_function, number, seed_globals

STEPS, SECONDS = 20, 0.25  # of one trial, at most
LONG_STEPS, LONG_SECONDS = 2000, 2.0  # where instances touch the same objects


@dataclass
class Findings:
    spaces: Spaces
    episode_limit: int | None
    classes: list[Any]  # of the environment and its wrappers
    known: bool  # to be well behaved: Gymnasium's own, as registered
    movable: bool  # to another process, as far as can be told from here
    seconds: float  # that making one took
    step_seconds: float = math.inf
    seed: int = 0
    trace: list[Any] | None = None  # of the trial, if it repeats
    why_alone: str = ""  # why only one instance can be used
    only_instance: Env | None = None  # it is left open, for training
    fresh: Any = None  # its attributes as they were at first
    why_no_hindsight: str = "it has no goals"
    judges_batches: bool = False
    notes: list[str] = field(default_factory=list)

    def kinds(self) -> set[str]:
        """Which of a preset's cases apply."""
        facts = {"discrete": not self.spaces.actions.shape.continuous, "images": self.spaces.observations.shape.image}
        return {kind for kind, holds in (facts | {"goal": not self.why_no_hindsight}).items() if holds}

    def rewound_instance(self) -> Env | None:
        """The only instance, if there is only one, as nearly new as it can be made."""
        if self.only_instance:
            Memory(self.only_instance).apply({"layers": self.fresh})
        return self.only_instance


def examine(recipe: Recipe, seed: int, play: bool = True, video: bool = False) -> Findings:
    """Completes the recipe. Without `play`, a user's environment is made but not stepped."""
    with globals_kept(), ExitStack() as opened:
        seed_globals(seed := number(seed, "inspection"))
        pickled, before = _pickled(recipe.function), global_states()
        started = time.perf_counter()
        env = opened.enter_context(closing(recipe(render=video)))
        making = time.perf_counter() - started
        classes = [type(layer) for layer in layers(env)]
        known = not (recipe.function or recipe.config.wrappers) and all(
            is_gymnasiums(layer) or is_ours(type(layer)) for layer in layers(env)
        )
        # A function that changes with each call, such as by counting, would start over in another process.
        movable = pickled is not None and pickled == _pickled(recipe.function)
        found = Findings(
            Spaces.of(env, recipe.config.frame_stack), episode_limit(env), classes, known, movable, making, seed=seed
        )
        if not (play or known or has_goals(found.spaces)):
            return found
        recipe.copied = None if known else set()
        first = Simulator(recipe, found.spaces, new_rows(found.spaces, 1), 0, seed, env)
        first.reset(seed)
        if recipe.config.action_masks and (mask := find_mask(env, found.spaces, first.info)):
            found.spaces = Spaces(found.spaces.description | {"mask": mask})
            first = Simulator(recipe, found.spaces, new_rows(found.spaces, 1), 0, seed, env)
            first.reset(seed)
        if video:
            render(env)
        fresh = first.memory.look(first.memory.covered)
        first.tape = []
        found.trace, seconds = trace(first, seed, STEPS, SECONDS)
        found.why_no_hindsight, found.judges_batches = try_judging(env, found.spaces, [x for x in first.tape if x[5:]])
        found.step_seconds = statistics.quantiles(seconds * 2 or [0, 0])[0]  # the first steps are slow
        if not known:
            recipe.copied = _isolation(first, classes, before)
            found.notes += _notes(first)
            first = Simulator(recipe, found.spaces, new_rows(found.spaces, 1), 0, seed, env)
        if recipe.config.independent is False:
            found.why_alone = "env.independent is false"
        elif recipe.config.independent == "auto" and not known:
            found.why_alone = _dependence(first, fresh, found)
        if found.why_alone.startswith("its instances"):  # closing the second may have closed what they share
            opened.close()
            env = opened.enter_context(closing(recipe(render=video)))
            first = Simulator(recipe, found.spaces, new_rows(found.spaces, 1), 0, seed, env)
            first.reset(seed)
            fresh = first.memory.look(first.memory.covered)
        if found.why_alone:
            recipe.independent, found.movable, found.only_instance, found.fresh = False, False, env, fresh
            opened.pop_all()
        return found


def trace(
    simulator: Simulator, seed: int, steps: int, seconds: float = math.inf, other: Simulator | None = None
) -> tuple[list[Any], list[float]]:
    """What it gives in an episode of random actions, and each step's time. `other` is played in between."""
    results: list[Any] = []
    times: list[float] = []
    try:
        simulator.reset(seed)
        meddling = _meddle(other, seed + 1)
        for _, action in zip(range(steps), _actions(simulator, seed), strict=False):
            next(meddling)
            started = time.perf_counter()
            outcome = simulator.step(action)
            times.append(time.perf_counter() - started)
            results.append((outcome, [slot.tobytes() for slot in simulator.slots]))
            if outcome[2] or (len(times) > 2 and sum(times) > seconds):
                break
    except ConfigError:
        raise
    except Exception as error:  # if training meets it too, it will say so
        results.append(type(error).__name__)
    return results, times


def fresh_trace(recipe: Recipe, spaces: Spaces, seed: int, steps: int) -> list[Any]:
    with closing(Simulator(recipe, spaces, new_rows(spaces, 1), 0, seed)) as simulator:
        simulator.reset(seed)
        return trace(simulator, seed, steps)[0]


def _actions(simulator: Simulator, seed: int) -> Iterator[Any]:
    space = copy.deepcopy(simulator.env.action_space)
    space.seed(seed)
    while simulator.mask:
        mask = simulator.spaces.observations.encode([slot[None] for slot in simulator.slots])["mask"]
        yield legal_sample(simulator.spaces, mask, space.np_random)
    while True:
        action = space.sample()
        yield action.item() if hasattr(space, "n") and not space.shape else action


def _meddle(other: Simulator | None, seed: int) -> Iterator[None]:
    """A step of short episodes each time."""
    while True:
        with suppress(Exception):
            for t, action in zip(range(7), _actions(other, seed), strict=False) if other else ():
                assert other
                if t == 0:
                    other.reset(seed)
                if other.step(action)[2]:
                    break
                yield
        yield


def _dependence(first: Simulator, fresh: Any, found: Findings) -> str:
    """Why a second instance cannot run beside the first, if it cannot. Sets the trace that a fresh one repeats."""
    try:
        second = Simulator(first.recipe, found.spaces, new_rows(found.spaces, 1), 0, found.seed + 1)
    except ConfigError as error:
        return f"a second instance fails ({first_line(error.__cause__ or error)})"
    if second.env.unwrapped is first.env.unwrapped:
        return "its function returns the same object each time"

    def again(steps: int, seconds: float = math.inf, other: Simulator | None = None) -> list[Any]:
        first.memory.apply({"layers": fresh})
        return trace(first, found.seed, steps, seconds, other)[0]

    with closing(second):
        before = _reachable(first)
        trace(second, found.seed + 1, 3)
        touches = not attributes.same(before, _reachable(first))
        alone = again(LONG_STEPS, LONG_SECONDS) if touches else again(len(found.trace or ()))
        found.trace = alone[: len(found.trace or ())]
        if repr(alone) == repr(again(len(alone), other=second)):
            return ""
        if repr(alone) == repr(again(len(alone))):
            return "its instances disturb each other"
    found.trace = None
    return "its instances change the same objects, and it does not repeat for a seed" if touches else ""


def _reachable(simulator: Simulator) -> Any:
    """The state that an instance has, and that its classes and their modules have."""
    classes = [base for i in simulator.memory.covered for base in type(simulator.memory.layers[i]).__mro__]
    own = [cls for cls in classes if not cls.__module__.startswith(("gymnasium", "builtins", "typing"))]
    # Only the globals that their methods name: a notebook has many others.
    names = {
        name for cls in own for x in vars(cls).values() for name in getattr(getattr(x, "__code__", 0), "co_names", ())
    }
    holders = [vars(cls) for cls in own] + [{k: v for k, v in vars(m).items() if k in names} for m in _modules(classes)]
    public = [{key: x for key, x in holder.items() if not key.startswith("__")} for holder in holders]
    return [
        simulator.memory.look(simulator.memory.covered),
        *(attributes.Capture(x, limit=LIMIT).saved for x in public),
    ]


def _isolation(tried: Simulator, classes: list[Any], before: dict[str, Any]) -> set[str] | None:
    """Recipe.copied. A trial may miss a rare draw, so the user's files count too."""
    now, modules = global_states(), _modules(classes)
    copied = {name for name in ("random", "torch") if not attributes.same(now.get(name), before.get(name))}
    if any(is_random_function(x) for module in modules for x in vars(module).values()):
        copied.add("random")  # as after `from random import choice`
    try:
        mentioned = any(re.search(r"\brandom\b", inspect.getsource(module)) for module in modules)
    except (OSError, TypeError):  # a notebook
        mentioned = True
    drawn = tried.own_globals and tried.own_globals.drawn_since(tried.seed)
    return copied if copied or mentioned or drawn or not attributes.same(now["numpy"], before["numpy"]) else None


def _modules(classes: list[Any]) -> list[Any]:
    return [*users_modules(classes), *{sys.modules["__main__"] for cls in classes if cls.__module__ == "__main__"}]


def _notes(simulator: Simulator) -> list[str]:
    unsaved = simulator.memory.unsaved()
    return [f"Not saved with the run, but built again on resuming: {', '.join(unsaved)}"] * bool(unsaved)


def _pickled(function: Any) -> bytes | None:
    with suppress(Exception):
        return bytes(cloudpickle.dumps(function))
    return None
