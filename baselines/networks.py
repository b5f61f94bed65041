"""Building, loading and calling torch networks: our own kinds, and users' modules."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from quintaquark.baselines import spaces
from quintaquark.baselines.checkpoints import (
    Checkpoint,
    ModelConfig,
    Tensors,
    resolve,
    run_folder_of,
)
from quintaquark.baselines.faults import refusing
from quintaquark.baselines.imports import import_named
from quintaquark.baselines.layers_torch import Network, Output
from quintaquark.baselines.spaces import map_arrays
from quintaquark.games import Batch, UsageError
from quintaquark.games.encoding import Encoding, Observation


def as_tensors(arrays: Observation, device: torch.device | str = "cpu") -> Any:
    if isinstance(arrays, dict):
        return {name: as_tensors(array, device) for name, array in arrays.items()}
    return torch.as_tensor(arrays, device=device)


def as_arrays(tensors: Mapping[str, Tensor]) -> Tensors:
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


def as_floats(tensor: Tensor) -> Any:
    """An array that loses no digit. NumPy lacks some of torch's short types."""
    return (tensor if tensor.dtype == torch.float64 else tensor.float()).numpy(force=True)


def raw_weights(module: nn.Module) -> Tensors:
    """The bytes of each tensor of a module, for `hash_tensors`."""
    return {
        name: tensor.detach().cpu().to_dense().contiguous().view(-1).view(torch.uint8).numpy()
        for name, tensor in module.state_dict().items()
        if isinstance(tensor, Tensor) and not nn.parameter.is_lazy(tensor)
    }


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Turn off gradients, dropout and batch norm's updates, and then put each part back."""
    training = [part for part in module.modules() if getattr(part, "training", False)]
    for part in training:
        part.training = False
    try:
        with torch.no_grad():
            yield
    finally:
        for part in training:
            part.training = True


def call_module(
    module: nn.Module, observation: Observation, count: int, encoding: Encoding
) -> tuple[Tensor, Tensor | None]:
    """A user's module's logits, shaped (count, factors, choices), and its values if it has any.

    Those are (count,) or, if a team's pieces each have one, (count, factors). The observation is
    moved to the module's device and to the type of its weights.
    """
    weights = itertools.chain(module.parameters(), module.buffers())
    like = next((one for one in weights if one.is_floating_point()), torch.zeros(()))

    def converted(array: Any) -> Tensor:
        return torch.as_tensor(array).to(like.dtype).to(like.device)

    output = module(map_arrays(converted, observation))
    logits, values = (
        [*output, None, None][:2] if isinstance(output, tuple | list) else (output, None)
    )
    if isinstance(logits, torch.distributions.Categorical):
        logits = logits.logits
    shape = (count, encoding.width, encoding.choices)
    if not isinstance(logits, Tensor) or not logits.is_floating_point():
        found = getattr(logits, "dtype", type(logits).__name__)
        raise UsageError(f"forward must return logits or (logits, values), not {found}")
    # Any other order of the axes would be misread. A board of points may keep its two.
    last_axes = {encoding.choices, encoding.width * encoding.choices}
    if encoding.width == 1:
        last_axes.add(math.isqrt(encoding.choices))
    axes = logits.squeeze().shape
    if logits.numel() != math.prod(shape) or axes[-1] not in last_axes or axes[0] != count > 1:
        wanted = shape if encoding.width > 1 else (count, encoding.choices)
        raise UsageError(f"its logits have shape {tuple(logits.shape)}, where {wanted} is needed")
    found = tuple(values.shape) if isinstance(values, Tensor) else type(values).__name__
    if values is None or (encoding.is_team and found == shape[:2]):
        return logits.reshape(shape), values
    if not isinstance(values, Tensor) or values.numel() != count:
        raise UsageError(f"its values must have shape ({count},), not {found}")
    return logits.reshape(shape), values.reshape(count)


def whole_values(values: Tensor | None) -> Tensor | None:
    """One for each game. A team is worth the mean over its slots."""
    return values.mean(1) if values is not None and values.ndim == 2 else values


class OwnNetwork(Network):
    """A user's `module:Class` as one of our networks. Its `values` are None if the class has none.

    Its state has the names of the user's module, so the stored weights load straight into that.
    """

    def __init__(self, model_config: ModelConfig, not_from: Path | None = None) -> None:
        super().__init__(0)
        self._name = name = model_config.network
        found = import_named(name, "network", not_from)
        if not isinstance(found, type) or not issubclass(found, nn.Module):
            raise UsageError(f"the network {name} must be a subclass of torch.nn.Module")
        games = Batch(model_config.start(), 2, encoding=model_config.encoding)
        self._encoding, with_mask = games.encoding, bool(model_config.mask)
        call = "Class(observation_space, action_space, **options)"
        with refusing(f"the network {name} cannot be built as {call}", with_place=True):
            self.module = found(
                spaces.observation_space(self._encoding, with_mask),
                spaces.action_space(self._encoding),
                **model_config.network_options,
            )
        # A first call shows a wrong shape at once, and gives lazy layers their weights.
        games.reset(opening_plies=1, seed=0)
        with evaluating(self):
            values = self.by_factor(spaces.observe(games, with_mask)[0])[1]
        #: Of the values of one game.
        self.value_shape = None if values is None else tuple(values.shape[1:])

    def forward(self, observation: Observation) -> Output:
        logits, values = self.by_factor(observation)
        return Output(logits, whole_values(values), logits[:, :0, 0])  # type: ignore[arg-type]

    def by_factor(self, observation: Observation) -> tuple[Tensor, Tensor | None]:
        """What `call_module` gives, as float32."""
        arrays = observation.values() if isinstance(observation, dict) else [observation]
        count = len(next(iter(arrays)))
        with refusing(f"the network {self._name} failed", with_place=True):
            logits, values = call_module(self.module, observation, count, self._encoding)
        return logits.float(), values if values is None else values.float()

    def state_dict(self, **options: Any) -> Any:
        # Inside a larger module it is loaded part by part, so there it keeps the whole names.
        if options.get("prefix"):
            return super().state_dict(**options)
        return self.module.state_dict(**options)

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        return self.module.load_state_dict(*arguments, **options)


def build_network(model_config: ModelConfig, not_from: Path | None = None) -> Network:
    """A network with new weights. A user's class is never imported from the folder `not_from`."""
    if model_config.kind is None:
        return OwnNetwork(model_config, not_from)
    network: Network = resolve(model_config.kind.network)(**model_config.network_options)
    return network


def load_network(checkpoint: Checkpoint) -> Network:
    """The stored network, in evaluation mode."""
    run = run_folder_of(checkpoint.folder)
    network = with_weights(checkpoint.model_config, as_tensors(checkpoint.tensors), run)
    if network is None and checkpoint.model_config.kind is None:
        raise UsageError(
            f"the weights in {checkpoint.folder} do not fit {checkpoint.model_config.network}: "
            "give the class the layers that it was trained with"
        )
    if network is None:
        raise checkpoint.misfit()
    return network


def with_weights(
    model_config: ModelConfig, weights: Mapping[str, Tensor], not_from: Path | None = None
) -> Network | None:
    with torch.random.fork_rng(devices=[]):  # loading an opponent must not disturb a seeded run
        network = build_network(model_config, not_from)
    try:
        network.load_state_dict(weights)
    except RuntimeError:
        return None
    return network.eval()
