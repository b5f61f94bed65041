"""Building, loading and calling torch networks: our own kinds, and users' modules."""

import contextlib
import functools
import inspect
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
    hash_tensors,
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
    return map_arrays(lambda array: torch.as_tensor(array, device=device), arrays)


def as_arrays(tensors: Mapping[str, Tensor]) -> Tensors:
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


def as_floats(tensor: Tensor) -> Any:
    """An array that loses no digit. NumPy lacks some of torch's short types."""
    return (tensor if tensor.dtype == torch.float64 else tensor.float()).numpy(force=True)


def hash_module(module: nn.Module, statistics: Tensors) -> str | None:
    """A live module's `weights_hash`, which is that of a run folder with the same weights."""
    weights = {}
    for name, entry in uncompiled(module.state_dict()).items():
        # A quantised layer keeps its weights in a tuple.
        for place, one in enumerate(entry if isinstance(entry, tuple) else [entry]):
            if isinstance(one, Tensor) and not nn.parameter.is_lazy(one):
                plain = (one.dequantize() if one.is_quantized else one).detach().cpu().to_dense()
                raw = plain.contiguous().view(-1).view(torch.uint8)
                weights[f"{name}{place or ''}"] = raw.numpy()
    return hash_tensors(weights | statistics) if weights else None


def uncompiled(weights: Mapping[str, Any]) -> dict[str, Any]:
    """The weights under the names that they had before `torch.compile`."""
    return {name.replace("_orig_mod.", ""): tensor for name, tensor in weights.items()}


def stated_encoding(agent: Any) -> str | None:
    """The action encoding that an agent's `action_space` carries, if it has one that does."""
    return getattr(getattr(agent, "action_space", None), "encoding", None)


def network_encoding(module: nn.Module) -> str | None:
    """The action encoding that a `pieces` network inside a module was built for, if it has one."""
    networks = (part for part in module.modules() if isinstance(part, Network))
    rotates = next((vars(one)["rotates"] for one in networks if "rotates" in vars(one)), None)
    return None if rotates is None else "rotate" if rotates else "face"


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Turn off gradients and training mode, and then put each part back in the mode that it had."""
    modes = {part: getattr(part, "training", False) for part in module.modules()}
    _set_modes(dict.fromkeys(modes, False))
    try:
        with torch.no_grad():
            yield
    finally:
        _set_modes(modes)


def _set_modes(modes: Mapping[nn.Module, bool]) -> None:
    """By `train`, which a user's class may extend. It reaches all parts, so the outer go first."""
    can_switch = all(map(_train_switches_mode, set(map(type, modes))))
    for part, mode in modes.items():
        if can_switch and getattr(part, "training", False) != mode:
            with contextlib.suppress(NotImplementedError):  # an exported module refuses
                part.train(mode)
        if getattr(part, "training", False) != mode:
            part.training = mode


@functools.cache
def _train_switches_mode(module_class: Any) -> bool:
    """Some classes give that name to their method of learning."""
    parameters = inspect.signature(module_class.train).parameters.values()
    return any(one.name in ("mode", "args") or one.default is True for one in parameters)


def call_module(
    module: nn.Module, observation: Observation, count: int, encoding: Encoding
) -> tuple[Tensor, Tensor | None]:
    """A module's logits, shaped (count, factors, choices), and its values if it has any.

    Those are (count,) or, if each piece has one, (count, factors). The observation is moved to the
    module's device and to the type of its weights. Probabilities are turned into logits.
    """
    weights = itertools.chain(module.parameters(), module.buffers())
    like = next((one for one in weights if one.is_floating_point()), torch.zeros(()))

    def converted(array: Any) -> Tensor:
        tensor = torch.as_tensor(array)
        # Our own networks read whole numbers, and fastest as they are.
        return (tensor if isinstance(module, Network) else tensor.to(like.dtype)).to(like.device)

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
    logits = _as_logits(logits.reshape(shape))
    found = tuple(values.shape) if isinstance(values, Tensor) else type(values).__name__
    if values is None or (encoding.width > 1 and found == shape[:2]):
        return logits, values
    if not isinstance(values, Tensor) or values.numel() != count:
        raise UsageError(f"its values must have shape ({count},), not {found}")
    return logits, values.reshape(count)


def _as_logits(output: Tensor) -> Tensor:
    """The logarithm of each row that is a distribution already, as the output of a softmax is."""
    if output.min() < 0:
        return output
    tolerance = max(1e-4, 2 * torch.finfo(output.dtype).eps)
    is_distribution = (output.sum(-1, keepdim=True) - 1).abs() < tolerance
    logarithms = output.clamp(min=torch.finfo(output.dtype).tiny).log()
    return torch.where(is_distribution, logarithms, output)


def whole_values(values: Tensor) -> Tensor:
    """One for each game. A side is worth the mean over its slots."""
    return values.mean(1) if values.ndim == 2 else values


class OwnNetwork(Network):
    """A user's `module:Class` as one of our networks. Its `values` are None if the class has none.

    Its state has the names of the user's module, so the stored weights load straight into that.
    """

    def __init__(self, model_config: ModelConfig, not_from: Path | None = None) -> None:
        super().__init__(0)
        name, size = model_config.network, model_config.size
        self._failure = f"on the {size}×{size} board, the network {name} failed"
        found = import_named(name, "network", not_from)
        if not isinstance(found, type) or not issubclass(found, nn.Module):
            raise UsageError(f"the network {name} must be a subclass of torch.nn.Module")
        games = Batch(model_config.start(), 2, encoding=model_config.encoding)
        self._encoding = games.encoding.flat if model_config.observation else games.encoding
        call = "Class(observation_space, action_space, **options)"
        with refusing(f"the network {name} cannot be built as {call}", with_place=True):
            self.module = found(
                spaces.observation_space(self._encoding, bool(model_config.mask)),
                spaces.action_space(self._encoding),
                **model_config.network_options,
            )
        # A first call shows a wrong shape at once, and gives lazy layers their weights.
        games.reset(opening_plies=1, seed=0)
        with evaluating(self):
            values = self.by_factor(spaces.observe(games, **model_config.form)[0])[1]
        #: Of the values of one game.
        self.value_shape = None if values is None else tuple(values.shape[1:])

    def forward(self, observation: Observation) -> Output:
        logits, values = self.by_factor(observation)
        whole = values if values is None else whole_values(values)
        return Output(logits, whole, logits[:, :0, 0])  # type: ignore[arg-type]

    def by_factor(self, observation: Observation) -> tuple[Tensor, Tensor | None]:
        """What `call_module` gives, as float32."""
        arrays = observation.values() if isinstance(observation, dict) else [observation]
        count = len(next(iter(arrays)))
        with refusing(self._failure, with_place=True):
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
    config, folder = checkpoint.model_config, checkpoint.folder
    try:
        return with_weights(config, as_tensors(checkpoint.tensors), run_folder_of(folder))
    except RuntimeError:
        if config.kind:
            raise checkpoint.misfit() from None
        raise UsageError(
            f"the weights in {folder} do not fit {config.network}: "
            "give the class the layers that it was trained with"
        ) from None


def with_weights(
    model_config: ModelConfig, weights: Mapping[str, Tensor], not_from: Path | None = None
) -> Network:
    with torch.random.fork_rng(devices=[]):  # loading an opponent must not disturb a seeded run
        network = build_network(model_config, not_from)
    network.load_state_dict(weights)
    return network.eval()
