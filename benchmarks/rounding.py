"""Which bf16 rounding harms DDPG's gradients? Compares each with float64, on a trained run's own replay.

    python benchmarks/rounding.py RUN_DIR

"error" is the size of a batch's gradient error, and "bias" that of the error averaged over all batches, which more
steps do not average away. Both are relative to the gradient measured the same way.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from rich.console import Console
from rich.table import Table

from rlrun.config.schema import check
from rlrun.nn.networks import InnerLinear
from rlrun.nn.step import map_leaves, to_arrays
from rlrun.runs import checkpoint
from rlrun.training.build import build

BATCHES = 100
EVERYTHING = {"inputs", "weights", "outputs", "gradients"}
CASES = {
    "first layer: inputs": ({"inputs"}, set()),
    "first layer: weights": ({"weights"}, set()),
    "first layer: outputs": ({"outputs"}, set()),
    "first layer: gradients": ({"gradients"}, set()),
    "inner layer: inputs": (set(), {"inputs"}),
    "inner layer: weights": (set(), {"weights"}),
    "inner layer: outputs": (set(), {"outputs"}),
    "inner layer: gradients": (set(), {"gradients"}),
    "inner layer: all (precision=bf16)": (set(), EVERYTHING),
    "both layers: all": (EVERYTHING, EVERYTHING),
}


def linear(layer, places, x):
    def rounded(value, place):
        if place in places:
            value = value + (value.bfloat16().double() - value).detach()
        if "gradients" in places and value.requires_grad:
            value = value.clone()
            value.register_hook(lambda gradient: gradient.bfloat16().double())
        return value

    return rounded(F.linear(rounded(x, "inputs"), rounded(layer.weight, "weights")), "outputs") + layer.bias


def gradients(agent, batches, first, inner):
    """The critic's and the actor's, a row per batch, with no step taken."""
    for network in agent.actor, agent.critic, agent.actor_target.network, agent.critic_target.network:
        for layer in list(network.net)[:-1]:
            if isinstance(layer, torch.nn.Linear):
                layer.forward = partial(linear, layer, inner if isinstance(layer, InnerLinear) else first)
    found = {agent.critic_optimizer: [], agent.actor_optimizer: []}
    for optimizer, rows in found.items():
        optimizer.minimize = lambda loss, optimizer=optimizer, rows=rows: rows.append(
            torch.cat([part.flatten() for part in torch.autograd.grad(loss, optimizer.weights)]).float()
        )
    agent.random.generator = np.random.default_rng(0)
    for batch in batches:
        agent.update(batch)
    return [torch.stack(rows) for rows in found.values()]


def main():
    saved = checkpoint.load(Path(sys.argv[1], "checkpoint.pt"))
    agent = build(check(saved["config"])).agent
    agent.start()
    checkpoint.load_into(agent, saved)
    agent.restore(to_arrays(saved["state"]["agent"]))
    agent.double().tau = 0
    generator = np.random.default_rng(0)
    batches = [map_leaves(np.float64, agent.replay.sample(agent.batch_size, generator)) for _ in range(BATCHES)]
    exact = gradients(agent, batches, set(), set())
    table = Table("rounded to bf16", "critic error", "critic bias", "actor error", "actor bias", box=None)
    for name, places in CASES.items():
        cells = []
        for true, got in zip(exact, gradients(agent, batches, *places), strict=True):
            cells += [(got - true).norm() / true.norm(), (got - true).mean(0).norm() / true.mean(0).norm()]
        table.add_row(name, *(f"{cell:.2%}" for cell in cells))
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
