"""A run as a checkpoint holds it."""

import math
from typing import TYPE_CHECKING, Any

from rlrun.agents import Agent
from rlrun.agents.state import agent_state, unsaved
from rlrun.errors import NotFinite
from rlrun.nn.step import to_arrays
from rlrun.runs import checkpoint
from rlrun.system.seeds import global_states, set_global_states
from rlrun.training import callback

if TYPE_CHECKING:
    from rlrun.training.loop import Training


def finite_metrics(agent: Agent) -> dict[str, float]:
    values = agent.metric_values()
    for name, value in values.items():
        if not math.isfinite(value):
            raise NotFinite(f"{name} is {value}")
    return values


def policy(run: "Training", learner: bool = False) -> dict[str, Any]:
    """Refuses one that has diverged."""
    finite_metrics(run.agent)
    state = agent_state(run.agent, learner)
    for name, tensor in state["weights"].items():
        if not tensor.isfinite().all():
            raise NotFinite(f"{name} is not finite")
    spaces = run.parts.found.spaces.description
    return {"config": run.config.plain(), "spaces": spaces, "steps": run.steps, "code": run.parts.code, **state}


def snapshot(run: "Training") -> dict[str, Any]:
    if settle := getattr(run.agent.executor, "settle", None):
        settle()
    captures = [callback.capture(own, _known(run)) for own in run.parts.callbacks]
    state: dict[str, Any] = {"agent": run.agent.snapshot(), "envs": run.envs.snapshot(), "globals": global_states()}
    state |= {"callbacks": [x.saved for x in captures], "called": run.called, "logged": run.logged}
    state |= {"action": run.action, "eager": sorted(run.eager), "stopped": run.stopped}
    return policy(run, learner=True) | {"state": state, "record": run.record.snapshot(run.steps)}


def name_unsaved(run: "Training") -> None:
    names = unsaved(run.agent) * (type(run.agent).snapshot.__module__.startswith("rlrun."))
    for own in run.parts.callbacks:
        names += [f"{type(own).__name__}.{name}" for name in callback.capture(own, _known(run)).missed]
    if names:
        run.record.say_once(f"Not saved with the run, but built again on resuming: {', '.join(names)}")


def restore(run: "Training", saved: dict[str, Any]) -> dict[str, Any]:
    """All but what `resume_episodes` does with the result, once the callbacks have started."""
    checkpoint.load_into(run.agent, saved)
    state = to_arrays(saved.pop("state"))  # popped, so that the buffer's chunks can be freed as they go
    run.agent.restore(state.pop("agent"))
    for own, content in zip(run.parts.callbacks, state["callbacks"], strict=True):
        callback.restore(own, content)
    run.called, run.logged, run.action = state["called"], state["logged"], state["action"]
    run.eager, run.stopped = set(state["eager"]), state["stopped"]
    return dict(state)


def resume_episodes(run: "Training", state: dict[str, Any]) -> None:
    restore_envs(run, state["envs"])
    set_global_states(state["globals"])


def restore_envs(run: "Training", state: dict[str, Any]) -> None:
    for env in run.envs.restore(state):
        run.agent.abandon_episode(env)
        run.action = None
        run.record.say_once("The environment did not replay its episode exactly, so that episode restarts.")


def _known(run: "Training") -> list[Any]:
    return [run, run.envs, run.config, *run.agent.modules(), *run.agent.state_tensors()]
