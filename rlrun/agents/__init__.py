"""What algorithms build on: settings, collecting experience, and when to learn from it."""

from rlrun.agents.agent import Agent, Metrics
from rlrun.agents.off_policy import OffPolicy
from rlrun.agents.on_policy import ActorCritic, OnPolicy, Samples
from rlrun.nn.step import step

__all__ = ["ActorCritic", "Agent", "Metrics", "OffPolicy", "OnPolicy", "Samples", "step"]
