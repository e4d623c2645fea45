"""Writes a policy as ONNX."""

import logging
import math
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.envs.spaces import MASK, name_of
from rlrun.errors import Error
from rlrun.policy.policy import Policy
from rlrun.runs.folder import make_folder, replacing

CHECKED_ROWS = 64


class EndToEnd(nn.Module):
    """A batch of raw observations, an input per leaf of the space, to actions for `env.step`, an output per leaf.

    If the policy stacks frames, an image has an axis of frames after the batch's, oldest first.
    """

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.agent, self.spaces = policy.agent, policy.spaces

    def forward(self, *parts: Tensor) -> tuple[Tensor, ...]:
        observations = self.spaces.observations
        obs = observations.encode(list(parts), torch)
        if "image" in obs:
            obs["image"] = obs["image"].reshape(parts[0].shape[0], -1, *obs["image"].shape[2:])
        return tuple(self.spaces.actions.decode(self.agent.policy(obs), torch))  # type: ignore[arg-type]


def export(policy: Policy, path: Path) -> None:
    import onnxruntime

    inputs = _examples(policy)
    outputs = [name_of("action", leaf_path) for leaf_path, _ in policy.spaces.actions.leaves]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            EndToEnd(policy).eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=(tuple({0: "batch"} for _ in inputs),),
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    model = program.model_proto.SerializeToString()

    results = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, inputs)
    for name, result, expected in zip(outputs, results, _expected(policy, list(inputs.values())), strict=True):
        # A near tie between two choices may round either way.
        if np.isclose(result, expected, rtol=1e-3, atol=1e-3).mean() < (1 if result.dtype.kind == "f" else 0.95):
            raise Error(f"onnxruntime's {name} differs from the policy's, so nothing was written.")
    make_folder(path.parent)
    with replacing(path) as file:
        file.write(model)
    print(f"Wrote {path}, checked with onnxruntime on {CHECKED_ROWS} observations")
    for name, array in [*inputs.items(), *zip(outputs, results, strict=True)]:
        print(f"  {name}: {array.dtype} {['batch', *array.shape[1:]]}".replace("'", ""))


def _examples(policy: Policy) -> dict[str, np.ndarray]:
    observations, generator, inputs = policy.spaces.observations, np.random.default_rng(0), {}
    for (path, leaf), image in zip(observations.leaves, observations.images, strict=True):
        frames = [observations.shape.frames] if image and observations.shape.frames > 1 else []
        shape = (CHECKED_ROWS, *frames, *leaf["shape"])
        if "n" in leaf:
            values = leaf["start"] + generator.integers(leaf["n"], size=(CHECKED_ROWS, math.prod(leaf["shape"])))
        else:
            values = (
                generator.normal(size=shape)
                if leaf["dtype"].startswith("float")
                else generator.integers(256, size=shape)
            )
        # Networks work in float32, which is also what every runtime takes.
        inputs[name_of("observation", path)] = values.reshape(shape).astype(leaf["dtype"].replace("float64", "float32"))
    if observations.inputs != observations.leaves:
        inputs[MASK] = generator.random((CHECKED_ROWS, observations.shape.choices)) < 0.7
    elif observations.mask:
        name = name_of("observation", (MASK,))
        inputs[name] = (generator.random(inputs[name].shape) < 0.7).astype(inputs[name].dtype)
    return inputs


def _expected(policy: Policy, inputs: list[np.ndarray]) -> list[np.ndarray]:
    """By the route that training takes: frame after frame, in NumPy."""
    observations, obs = policy.spaces.observations, None
    for t in range(observations.shape.frames):
        stacked = [image and observations.shape.frames > 1 for image in observations.images] + [False]
        parts = [x[:, t] if is_stack else x for x, is_stack in zip(inputs, stacked, strict=False)]
        obs = observations.stack(obs, observations.encode(parts), False)
    assert obs
    return policy.spaces.actions.decode(policy.agent.decide(obs))
