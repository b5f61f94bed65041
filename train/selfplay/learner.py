"""Learning in rounds: while kernels play with the latest weights, torch fits the earlier games."""

import functools
import math
import operator
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from quintaquark.baselines.checkpoints import ModelConfig, Tensors
from quintaquark.baselines.networks import build_network
from quintaquark.baselines.specs import checkpoint_of
from quintaquark.distributed import Cluster
from quintaquark.distributed.payload import Payload, own_modules
from quintaquark.train.learner import (
    SEED_LIMIT,
    Learner,
    Metrics,
    TrainingBudget,
    at_once,
    choose_device,
    prefixed,
    require_trainable,
    under,
)
from quintaquark.train.settings import Config, Rounds
from quintaquark.train.soap import Soap

#: The share of the budget over which the learning rate warms up.
_WARM_UP = 0.005
_MAX_GRAD_NORM = 2.0


class ReplayBuffer:
    """A ring of the latest examples of self-play."""

    def __init__(self, example: Tensors, capacity: int) -> None:
        self._capacity, self._added = capacity, np.zeros((), np.int64)
        self._fields = {
            name: np.zeros((capacity, *array.shape[1:]), array.dtype)
            for name, array in example.items()
        }

    @property
    def arrays(self) -> Tensors:
        """All that it holds, to be saved or filled."""
        return {**self._fields, "added": self._added}

    @property
    def added(self) -> int:
        return int(self._added)

    def add(self, examples: Tensors) -> int:
        """Add the examples, and return their number."""
        count = len(next(iter(examples.values())))
        rows = (self._added + np.arange(count)) % self._capacity
        for name, array in self._fields.items():
            array[rows] = examples[name]
        self._added += count
        return count

    def sample(self, count: int, rng: np.random.Generator, window: float = 0.5) -> Tensors:
        """From the newest share `window` of all that was played, as far as the capacity goes."""
        ages = rng.integers(min(self._capacity, math.ceil(self.added * window)), size=count)
        rows = (self.added - 1 - ages) % self._capacity
        return {name: array[rows] for name, array in self._fields.items()}


class Part(NamedTuple):
    """Some self-play. It depends on its arguments alone, so any thread or worker can play it."""

    examples: Tensors
    #: The games that ended, and their plies.
    games: int
    plies: int
    #: The games that have not, if any, for the same part of the next round.
    ongoing: Any = None


#: Takes the model config, the weights and any settings. It returns a function that makes a part
#: from a seed and the ongoing games.
Maker = Callable[..., Callable[[int, Any], Part]]


def _on_worker(modules: Payload, maker: Maker, *arguments: Any) -> Callable[[int, Any], Part]:
    modules.unwrap(Path())
    return maker(*arguments)


class SelfPlayLearner(Learner):
    """Its steps are the examples made."""

    #: If it is set, its workers make the parts.
    cluster: Cluster | None = None

    def __init__(
        self, config: Config, rounds: Rounds, model_config: ModelConfig, example: Tensors
    ) -> None:
        """`example` has an array for each field, shaped as in a part."""
        self._seed, self._rounds, self.model_config = config.seed, rounds, model_config
        if not model_config.kind:
            require_trainable(model_config)
        torch.manual_seed(config.seed)
        self.network = build_network(model_config).to(choose_device(config.device, model_config))
        if rounds.initial_weights:
            self.load_initial(rounds.initial_weights)
        #: A frozen network for one side of every game, so that a best response to it is learned.
        self._opponent = checkpoint_of(rounds.opponent, config.game) if rounds.opponent else None
        parameters = self.network.parameters()
        self.optimizer = (
            Soap(parameters, weight_decay=rounds.weight_decay)
            if rounds.optimizer == "soap"
            else torch.optim.AdamW(
                parameters, betas=(0.9, 0.99), weight_decay=rounds.weight_decay, fused=True
            )
        )
        self._replay = ReplayBuffer(example, rounds.replay)
        self._games = 0
        #: How many examples the last round made. They set how much the next one fits.
        self._latest = 0
        self._metrics: Metrics = {}
        self.begin(0)

    @abstractmethod
    def _maker(self, spent: float) -> tuple[Maker, tuple[Any, ...]]:
        """How parts are made at this point of the budget, and with which settings."""

    @abstractmethod
    def _losses(self, examples: Tensors) -> tuple[Tensor, dict[str, Tensor]]:
        """What to minimise, and its terms by their columns in the metrics."""

    def begin(self, steps_so_far: int) -> None:
        self._rng = np.random.default_rng([self._seed, steps_so_far])
        self._ongoing: list[Any] = [None] * self._rounds.parts

    def phase(self, budget: TrainingBudget) -> str:
        return "self-play"

    def advance(self, budget: TrainingBudget) -> None:
        rounds, spent = self._rounds, budget.spent
        shape = min(0.2 + spent / _WARM_UP, (1 + math.cos(math.pi * spent)) / 2)
        self.optimizer.param_groups[0]["lr"] = rate = rounds.learning_rate * shape
        seeds = self._rng.integers(SEED_LIMIT, size=rounds.parts).tolist()
        parts: dict[int, Part] = {}
        fits: list[dict[str, float]] = []

        def fit() -> None:
            updates = math.ceil(self._latest * rounds.reuse / rounds.batch_size)
            fits.extend(self._fit() for _ in range(updates))

        jobs = [fit, *self._playing_jobs(seeds, spent, parts)]

        # Neither job sees the other's results until both are done, so the run repeats.
        at_once(jobs, [self.network], len(jobs) if self.cluster else 0)
        self._latest = sum(self._replay.add(parts[k].examples) for k in range(len(seeds)))
        if not fits:  # the first round had nothing to fit while it played
            at_once([fit], [self.network])
        self._ongoing = [parts[k].ongoing for k in range(len(seeds))]
        games = sum(part.games for part in parts.values())
        self._games += games
        self._metrics = {
            "episodes": self._games,
            "learning_rate": rate,
            **{name: np.mean([fit[name] for fit in fits]) for name in fits[0]},
        }
        if games:
            self._metrics["episode_length"] = sum(part.plies for part in parts.values()) / games
        budget.steps += self._latest

    def _playing_jobs(
        self, seeds: list[int], spent: float, parts: dict[int, Part]
    ) -> list[Callable[[], None]]:
        """Jobs that between them fill in `parts`, by the weights as they are now."""
        maker, settings = self._maker(spent)
        arguments = self.model_config, self.weights(), *settings
        configs = [self.model_config, *([self._opponent.model_config] if self._opponent else [])]
        is_ours = all(config.kind for config in configs)
        if self.cluster:
            modules = Payload("", {}, {} if is_ours else own_modules())
            shared = self.cluster.share(_on_worker, modules, maker, *arguments)
            calls = ((shared, *one) for one in zip(seeds, self._ongoing, strict=True))
            made = self.cluster.map(operator.call, calls)
            return [lambda: parts.update(enumerate(made))]
        make = functools.cache(lambda: maker(*arguments))
        if not is_ours:
            make()  # now, since building a module draws from torch's generator, as dropout does

        def play(number: int) -> None:
            parts[number] = make()(seeds[number], self._ongoing[number])

        return [functools.partial(play, number) for number in range(len(seeds))]

    def _fit(self) -> dict[str, float]:
        # The window holds at least the last round, or some examples would never be fitted.
        window = max(self._rounds.window, self._latest / self._replay.added)
        loss, terms = self._losses(self._replay.sample(self._rounds.batch_size, self._rng, window))
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRAD_NORM)
        self.optimizer.step()
        return {name: term.item() for name, term in terms.items()}

    def metrics(self) -> Metrics:
        return {**self._metrics, "phase": "self-play"}

    def state(self) -> Tensors:
        replay = prefixed("replay", self._replay.arrays)
        return {**super().state(), **replay, "games": np.array(self._games)}

    def restore(self, tensors: Tensors) -> None:
        super().restore(tensors)
        self._games = int(tensors["games"])
        stored = under("replay", tensors)
        for name, array in self._replay.arrays.items():
            array[...] = stored[name]
