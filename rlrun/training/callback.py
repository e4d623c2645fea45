"""The one way to extend the loop. rlrun's own logging, evaluating and saving use it too."""

from typing import TYPE_CHECKING, Any

from rlrun.system import attributes

if TYPE_CHECKING:
    from rlrun.envs.batch import Episode
    from rlrun.training.loop import Training


class Callback:
    """Override any of these. `run` has `steps`, `agent`, `envs`, `config`, `dir`, `log(tag, value)` and `stop()`."""

    every: int | None = None  # environment steps between calls of on_interval

    def on_start(self, run: "Training") -> None:
        """Before the first step, and again each time that the run is resumed."""

    def on_episode(self, run: "Training", episode: "Episode") -> None:
        """After a training episode, which has `total`, `length`, `env` and `info`."""

    def on_interval(self, run: "Training") -> None:
        """Each time that `run.steps` passes a multiple of `every`."""

    def on_evaluation(self, run: "Training", returns: list[float]) -> None:
        """With the return of each evaluation episode."""

    def on_finish(self, run: "Training") -> None:
        """Training is complete. The last evaluation and the last checkpoint follow."""

    def on_end(self, run: "Training") -> None:
        """Last of all, however the run ended: `run.status` is finished, interrupted or failed."""

    def state_dict(self) -> dict[str, Any]:
        """What to save with the run, as numbers, text, arrays, tensors and containers. By default, all attributes."""
        return dict(vars(self))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def overrides(callback: Callback, method: str) -> bool:
    return getattr(getattr(callback, method), "__func__", None) is not getattr(Callback, method)


def capture(callback: Callback, known: list[Any]) -> attributes.Capture:
    """Its state, less any reference to the `known` objects."""
    return attributes.Capture(
        {"state": callback.state_dict()} if overrides(callback, "state_dict") else callback, known=known
    )


def restore(callback: Callback, saved: dict[str, Any]) -> None:
    if overrides(callback, "state_dict"):
        callback.load_state_dict(attributes.restored(saved["state"], None))
    else:
        callback.load_state_dict({name: attributes.restored(x, vars(callback).get(name)) for name, x in saved.items()})
