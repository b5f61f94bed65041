"""The interface between a run and a training algorithm, which knows nothing of files."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import numpy as np
import torch
from numba.core.event import install_timer

from quintaquark.baselines.agents.modules import NetworkPlayer
from quintaquark.baselines.checkpoints import ModelConfig, Tensors
from quintaquark.baselines.faults import FAULTS, describe
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.networks import OwnNetwork, as_arrays, as_tensors, evaluating
from quintaquark.baselines.player import BatchPlayer
from quintaquark.baselines.spaces import observe
from quintaquark.baselines.specs import checkpoint_of
from quintaquark.common.errors import is_out_of_memory
from quintaquark.common.threads import share_out, torch_thread_limit
from quintaquark.games import Batch, UsageError
from quintaquark.train.settings import Config

#: Benchmarks draw their seeds from above this, so training never meets them.
SEED_LIMIT = 2**61

#: A row of `metrics.csv`, or a part of one.
Metrics = dict[str, Any]


class TrainingBudget:
    """How far a run has come, in steps and in time."""

    def __init__(
        self, config: Config, steps: int = 0, seconds: float = 0.0, cpu_seconds: float = 0.0
    ) -> None:
        self.steps = steps
        self._config = config
        self._began, self._cpu_began = time.monotonic() - seconds, time.process_time() - cpu_seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def cpu_seconds(self) -> float:
        """Of this process, on all its threads."""
        return time.process_time() - self._cpu_began

    def without_compiling(self) -> AbstractContextManager[object]:
        """Stop the clocks while kernels compile, which happens only once on a machine."""

        def refund(seconds: float) -> None:
            self._began += seconds
            self._cpu_began = min(self._cpu_began + seconds, time.process_time() - cpu_seconds)

        cpu_seconds = self.cpu_seconds
        return install_timer("numba:compile", refund)  # type: ignore[no-any-return]

    @property
    def spent(self) -> float:
        """The share of the budget that is used, from 0 to 1."""
        if self._config.minutes is not None:
            return min(1.0, self.seconds / (60 * self._config.minutes))
        return min(1.0, self.steps / (self._config.steps or 1))


def choose_device(name: str, model_config: ModelConfig) -> torch.device:
    """Our own networks do their work in kernels on the CPU, so `auto` leaves them there."""
    if name == "auto":
        name = "cuda" if model_config.kind is None and torch.cuda.is_available() else "cpu"
    try:
        return torch.ones(1, device=name).cpu().to(name).device
    except Exception as error:  # torch raises all sorts here
        reason = str(error).splitlines()[0][:80]
        raise UsageError(f"device {name!r} cannot be used ({reason}): try auto or cpu") from None


def require_trainable(model_config: ModelConfig) -> None:
    """Try on a spare copy of a user's network what training will ask of it."""
    network = OwnNetwork(model_config)
    games = Batch(model_config.start(), 3, encoding=model_config.encoding)
    games.reset(opening_plies=2, seed=0)
    with evaluating(network):
        network(as_tensors(observe(games.select([0]), **model_config.form)[0]))
    observations, masks = observe(games, **model_config.form)
    logits, values, _ = network.train()(as_tensors(observations))
    try:
        if not logits.requires_grad:
            raise UsageError("its logits depend on no trainable parameter")
        legal = logits.flatten(1)[as_tensors(masks).flatten(1).bool()]
        if not legal.isfinite().all():
            raise UsageError("the logits of legal actions are not finite")
        (legal.sum() + (0 if values is None else values.sum())).backward()
        torch.optim.AdamW(network.parameters(), 0).step()
        for name, array in as_arrays(network.state_dict()).items():
            if not np.isfinite(array).all():
                raise UsageError(f"{name} is not finite; such a buffer needs persistent=False")
    except FAULTS as fault:
        if is_out_of_memory(fault):
            raise
        raise UsageError(
            f"the network {model_config.network} cannot be trained: {describe(fault)}"
        ) from fault


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(min(count, torch_thread_limit()))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def at_once(
    jobs: Sequence[Callable[[], object]], networks: Iterable[Network], most: int = 0
) -> None:
    """Run jobs side by side, on torch's number of threads or on `most`.

    If there are several, each network gets half of the threads.
    """
    threads = torch.get_num_threads()
    each = max(1, threads // min(len(jobs), 2))

    def serve(numbers: Iterator[int]) -> None:
        for number in numbers:
            jobs[number]()

    for network in networks:
        network.threads = each
    # torch's threads spin between operations, which would slow those of a network's kernels.
    with torch_threads(1 if network.has_threads else each):
        share_out(list(range(len(jobs))), serve, most or threads)


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Tensors) -> Tensors:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): tensors[name] for name in tensors if name.startswith(start)}


class Learner(ABC):
    """A training algorithm that advances a little at a time, and can be saved in between."""

    model_config: ModelConfig
    network: Network
    optimizer: torch.optim.Optimizer
    #: About how many steps of training take as long as one test game does.
    steps_per_test_game: float

    @abstractmethod
    def begin(self, steps_so_far: int) -> None:
        """Seed the games. A resumed run must not replay those that it has seen."""

    @abstractmethod
    def advance(self, budget: TrainingBudget) -> None:
        """Learn for a moment, and add the steps to `budget`."""

    @abstractmethod
    def metrics(self) -> Metrics:
        """A row of metrics, with at least `phase`."""

    @abstractmethod
    def phase(self, budget: TrainingBudget) -> str:
        """What `advance` would do next."""

    def player(self) -> BatchPlayer:
        """The agent as it stands, for test games."""
        return NetworkPlayer("learner", self.model_config, self.network, 0, 0)

    def load_initial(self, name: str) -> None:
        """Start from the weights of a run folder or a champion."""
        checkpoint, ours = checkpoint_of(name, self.model_config.game), self.model_config
        theirs, tensors = checkpoint.model_config, dict(checkpoint.tensors)
        if theirs.network == ours.network == "graph" and theirs.width == ours.width:
            # A shallower network will do. The layers that it lacks start by adding nothing.
            fresh = self.weights()
            tensors["gates"] = np.concatenate([tensors["gates"], fresh["gates"][theirs.depth :]])
            tensors = {key: np.zeros_like(fresh[key]) for key in fresh} | tensors
        # Our own networks rate facings in either action form, and a user's learns one of them.
        if theirs.network == ours.network and (ours.kind or theirs.encoding == ours.encoding):
            with suppress(RuntimeError):
                self.network.load_state_dict(as_tensors(tensors))
                return
        options = {"kind": theirs.network, **theirs.network_options}
        settings = (f"network.{key}={options[key]}" for key in options if key != "actions")
        raise UsageError(
            f"the weights of {name} do not fit this run's network: they were trained with "
            f"{', '.join(settings)}, on size {theirs.size} with {theirs.encoding} actions"
        )

    def weights(self) -> Tensors:
        return as_arrays(self.network.state_dict())

    def state(self) -> Tensors:
        """Everything needed to resume, as tensors for `restore`."""
        tensors = prefixed("network", self.weights())
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= prefixed(f"optimizer.{index}", as_arrays(moments))
        return tensors

    def restore(self, tensors: Tensors) -> None:
        self.network.load_state_dict(as_tensors(under("network", tensors)))
        optimizer = self.optimizer.state_dict()
        for index in optimizer["param_groups"][0]["params"]:
            if moments := under(f"optimizer.{index}", tensors):
                optimizer["state"][index] = as_tensors(moments)
        self.optimizer.load_state_dict(optimizer)
