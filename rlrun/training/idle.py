"""Names what the user has set or written that has no effect on this run."""

from rlrun.agents import Agent
from rlrun.config.overrides import chosen_settings
from rlrun.config.schema import Config
from rlrun.training.callback import Callback


def idle_notes(config: Config, agent: Agent, callbacks: list[Callback]) -> list[str]:
    idle = {f"algo.{name}": why for name, why in agent.idle_settings().items()}
    untaught = chosen_settings(config, type(agent).__mro__)
    named = {".".join(key.replace(".schedule.", ".").split(".")[:2]) for key in untaught}
    notes = [f"{key} has no effect: {why}" for key, why in sorted(idle.items()) if key in named]
    if config.env.image_size != 64 and not config.env.pixels:
        notes.append("env.image_size has no effect: env.pixels is false")
    if config.env.frame_stack not in (1, 3) and not agent.obs.image:
        notes.append(
            "env.frame_stack has no effect: only images are stacked. "
            "For vectors: env.wrappers=[{_target_:FrameStackObservation,stack_size:4}]"
        )
    if config.precision == "bf16" and not agent.roundable_layers():
        notes.append("precision=bf16 has no effect: it rounds only between two hidden layers of rlrun's perceptron")
    notes += [
        f"{key} is not a key of rlrun's, so it has no effect unless ${{{key}}} or your code reads it"
        for key in config.extra
    ]
    known = vars(Callback)
    for callback in callbacks:
        notes += [
            f"{type(callback).__name__}.{name} is not an event, so rlrun never calls it"
            for name in dir(callback)
            if name.startswith("on_") and name not in known
        ]
    return notes
