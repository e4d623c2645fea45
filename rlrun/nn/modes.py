"""Evaluation mode for the time of a block, so that dropout and batch norm act only where their network learns."""

from weakref import WeakKeyDictionary

from torch import nn

_PLAIN = (
    nn.Linear,
    nn.LayerNorm,
    nn.ReLU,
    nn.Tanh,
    nn.Sequential,
    nn.ModuleList,
    nn.ParameterList,
    nn.Conv2d,
    nn.Flatten,
)
_layers: WeakKeyDictionary[nn.Module, list[nn.Module]] = WeakKeyDictionary()


class evaluating:
    """Unlike `eval()` and `train()`, it leaves each layer as it found it, and costs next to nothing."""

    def __init__(self, network: nn.Module) -> None:
        if (layers := _layers.get(network)) is None:
            layers = _layers[network] = [layer for layer in list(network.modules())[1:] if is_custom(layer)]
        self.layers = [layer for layer in (network, *layers) if layer.training]

    def __enter__(self) -> None:
        for layer in self.layers:
            vars(layer)["training"] = False

    def __exit__(self, *_: object) -> None:
        for layer in self.layers:
            vars(layer)["training"] = True


def is_custom(layer: nn.Module) -> bool:
    """False for the layers that rlrun builds with, which have neither a mode nor state beside their tensors."""
    return type(layer) not in _PLAIN and not type(layer).__module__.startswith("rlrun.")
