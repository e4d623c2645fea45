"""The replaceable parts of an agent, made as its settings say: networks, encoders and optimisers."""

import inspect
from fnmatch import fnmatchcase
from typing import Annotated, Any

import torch
from torch import Tensor, nn

from rlrun.agents.settings import Key, OptionalRate
from rlrun.config.rules import Flag, either, list_of, number, one_of, part, text, widths
from rlrun.errors import ConfigError, describe, suggest
from rlrun.nn.encoder import IMAGE_FEATURES, CustomEncoder, Encoder, Moments
from rlrun.nn.modes import evaluating
from rlrun.nn.networks import ACTIVATIONS, MLP
from rlrun.nn.optim import OPTIMIZERS, Optimizer
from rlrun.nn.shapes import ObsShape
from rlrun.system.imports import import_class, make_part, split_part

Widths = Annotated[list[int] | None, either(None, widths)]
Class = Annotated[Any, either(None, part)]


class Parts(nn.Module):
    hidden: Annotated[list[int], widths]
    activation: Annotated[str, one_of(*ACTIVATIONS)]
    layer_norm: Flag
    normalize_obs: Flag
    # Under other names, which leaves the plain ones to an algorithm's own networks and methods.
    actor_widths: Annotated[Widths, Key("actor_hidden")] = None
    critic_widths: Annotated[Widths, Key("critic_hidden")] = None
    actor_class: Annotated[Class, Key("actor_net")] = None
    critic_class: Annotated[Class, Key("critic_net")] = None
    encoder_class: Annotated[Class, Key("encoder")] = None
    optimizer_name: Annotated[str, one_of(*OPTIMIZERS), Key("optimizer")] = "adam"
    frozen_names: Annotated[list[str], list_of(text, "a list of names, such as [actor.net.0]"), Key("freeze")] = []
    weight_decay: OptionalRate
    obs_floor: Annotated[float, number(0)]

    def prepare_parts(self, obs: ObsShape) -> None:
        self.obs = obs
        self.normalizer = Moments(obs.features, floor=self.obs_floor) if self.normalize_obs and obs.features else None
        self.consulted = set[str]()  # the keys of parts that `build` has asked for

    def new_actor_net(self, inputs: int, outputs: int) -> nn.Module:
        return self._network("actor", inputs, outputs)

    def new_critic_net(self, inputs: int, outputs: int) -> nn.Module:
        return self._network("critic", inputs, outputs)

    def new_mlp(self, role: str, inputs: int, hidden: list[int], outputs: int) -> MLP:
        raise NotImplementedError

    def new_encoder(self) -> Encoder:
        self.consulted.add("encoder")
        if not self.encoder_class:
            return Encoder(self.obs, self.normalizer)
        target, arguments = split_part(self.encoder_class)
        parameters = inspect.signature(import_class(target, nn.Module)).parameters.values()
        unfilled = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
        outputs = [IMAGE_FEATURES] * (sum(p.name not in arguments for p in unfilled) > 1)  # if it takes them
        encoder = CustomEncoder(
            self.obs,
            self.normalizer,
            lambda shapes: make_part("algo.encoder", self.encoder_class, nn.Module, shapes, *outputs),
        )
        encoder.size = _width_of("algo.encoder", encoder, encoder.example(), "a batch of observations", None)
        return encoder

    def new_optimizer(self, *networks: nn.Module, lr: Tensor, **options: Any) -> Optimizer:
        self.consulted.add("optimizer")
        decay = self.weight_decay if isinstance(self.weight_decay, Tensor) else None
        return OPTIMIZERS[self.optimizer_name](*networks, lr=lr, weight_decay=decay, **options)

    def freeze_layers(self) -> None:
        named: dict[str, Any] = dict(self.named_modules(remove_duplicate=False)) | dict(self.named_parameters())
        for pattern in self.frozen_names:
            found = [item for name, item in named.items() if fnmatchcase(name, pattern)]
            if not found:
                raise ConfigError(f"algo.freeze: there is no layer {pattern}.{suggest(pattern, named)}")
            for item in found:
                item.requires_grad_(False)
                for layer in item.eval().modules() if isinstance(item, nn.Module) else ():
                    if isinstance(layer, Moments) and (layer is item or layer is not self.normalizer):
                        layer.frozen = True

    def unused_parts(self) -> dict[str, str]:
        roles = [f"{role}_{what}" for role in ("actor", "critic") for what in ("hidden", "net")]
        keys = {"encoder", "optimizer", *roles}
        if self.consulted & set(roles):  # otherwise `build` may have read these by itself
            keys |= {"hidden", "activation", "layer_norm"}
        return dict.fromkeys(keys - self.consulted, "nothing here is built with it")

    def _network(self, role: str, inputs: int, outputs: int) -> nn.Module:
        self.consulted.add(f"{role}_net")
        if chosen := getattr(self, f"{role}_class"):
            network: nn.Module = make_part(f"algo.{role}_net", chosen, nn.Module, inputs, outputs)
            _width_of(f"algo.{role}_net", network, torch.zeros(2, inputs), f"[batch, {inputs}]", outputs)
            return network
        hidden = getattr(self, f"{role}_widths")
        self.consulted.add("hidden" if hidden is None else f"{role}_hidden")
        return self.new_mlp(role, inputs, self.hidden if hidden is None else hidden, outputs)


def _width_of(key: str, network: nn.Module, example: Any, takes: str, outputs: int | None) -> int:
    """Tries a user's network on two rows, which also gives lazy layers their shapes."""
    must = f"{key} must map {takes} to [batch, {outputs or 'features'}]"
    try:
        with torch.no_grad(), evaluating(network):
            result = network(example)
    except Exception as error:
        raise ConfigError(f"{must}, and failed. {describe(error)}") from error
    shape = list(result.shape) if isinstance(result, Tensor) else []
    if len(shape) != 2 or shape != [2, outputs or shape[1]]:
        raise ConfigError(f"{must}, and for a batch of 2 gave {shape or type(result).__name__}.")
    return shape[1]
