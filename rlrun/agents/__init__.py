"""What algorithms build on: settings, parts, collecting experience, and when to learn from it."""

from rlrun.agents.agent import Agent, Metrics
from rlrun.agents.off_policy import OffPolicy
from rlrun.agents.on_policy import ActorCritic, OnPolicy, Samples
from rlrun.nn.modes import evaluating
from rlrun.nn.step import inference_step, step

__all__ = [
    "ActorCritic",
    "Agent",
    "Metrics",
    "OffPolicy",
    "OnPolicy",
    "Samples",
    "evaluating",
    "inference_step",
    "step",
]
