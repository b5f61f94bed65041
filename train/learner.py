"""The interface between a run and a training algorithm, which knows nothing of files."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from quintaquark.baselines.checkpoints import ModelConfig, Tensors
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.networks import as_arrays, as_tensors
from quintaquark.common.threads import share_out, torch_thread_limit
from quintaquark.games import UsageError
from quintaquark.train.config import Config

#: Benchmarks draw their seeds from above this, so training never meets them.
SEED_LIMIT = 2**61

#: A row of `metrics.csv`, or a part of one.
Metrics = dict[str, Any]


class TrainingBudget:
    """How far a run has come, in steps and in time."""

    def __init__(self, config: Config, steps: int = 0, seconds: float = 0.0) -> None:
        self.steps = steps
        self._config = config
        self._began = time.monotonic() - seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def spent(self) -> float:
        """The share of the budget that is used, from 0 to 1."""
        if self._config.minutes is not None:
            return min(1.0, self.seconds / (60 * self._config.minutes))
        return min(1.0, self.steps / (self._config.steps or 1))


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.ones(1, device=name).cpu().to(name).device
    except Exception as error:  # torch raises all sorts here
        reason = str(error).splitlines()[0][:80]
        raise UsageError(f"device {name!r} cannot be used ({reason}): try auto or cpu") from None


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(min(count, torch_thread_limit()))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def at_once(jobs: Sequence[Callable[[], None]], networks: Iterable[Network], most: int = 0) -> None:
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
    #: What the learning curve's score is a score of.
    scored_by: str
    #: Likewise its Elo, if it has one.
    rated_by = ""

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
