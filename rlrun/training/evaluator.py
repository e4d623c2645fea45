"""Evaluates in another process, on a core that training leaves idle, while training goes on."""

import os
from typing import Any

import torch

from rlrun.agents import Agent
from rlrun.agents.state import load_agent_state
from rlrun.envs.batch import Episode
from rlrun.envs.make import Recipe
from rlrun.envs.trial import Findings
from rlrun.envs.workers import STARTING_SECONDS, check_in_new_process, context_for
from rlrun.errors import Error
from rlrun.nn.step import to_arrays, to_tensors
from rlrun.system.processes import Child, Died, answer
from rlrun.training.evaluation import evaluate


class Evaluator:
    """The process has a copy of the agent, and takes one policy at a time."""

    def __init__(self, agent: Agent, recipe: Recipe, found: Findings, seed: int, episodes: int) -> None:
        self.child = Child(_serve, agent, recipe, found, seed, episodes, how=context_for(recipe))
        self.started = False

    def wait_until_ready(self) -> None:
        if not self.started:
            self.child.receive(STARTING_SECONDS)
            self.started = True

    def begin(self, policy: dict[str, Any]) -> None:
        self.child.send(to_arrays({key: policy[key] for key in ("weights", "values", "steps")}))

    def done(self) -> bool:
        return bool(self.child.pipe.poll())

    def episodes(self) -> list[Episode]:
        try:
            return list(self.child.receive())
        except Died as error:
            raise Error(f"The process that evaluated the policy has died: {error}.") from None

    def close(self) -> None:
        self.child.close()


def _serve(pipe: Any, agent: Agent, recipe: Recipe, found: Findings, seed: int, episodes: int) -> None:
    def play(policy: dict[str, Any]) -> list[Episode]:
        agent.clock.steps = policy["steps"]
        load_agent_state(agent, to_tensors(policy, torch.device("cpu")), learner=False)
        return evaluate(agent, recipe, found, seed, episodes)

    torch.set_num_threads(1)
    if hasattr(os, "nice"):
        os.nice(10)  # it takes the time that training and its workers leave over
    answer(pipe, check_in_new_process, recipe, found.spaces, found.seed, None if found.known else found.trace)
    while True:
        answer(pipe, play, pipe.recv())
