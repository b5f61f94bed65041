"""Rounds of self-play and fitting."""

import math

import numpy as np
import torch
from torch.nn import functional

from quintaquark.baselines.champion.evaluator import bake
from quintaquark.baselines.champion.tree import new_tree
from quintaquark.baselines.entrant import Entrant, play_replies
from quintaquark.baselines.networks.checkpoint import Card, Tensors
from quintaquark.baselines.networks.player import NetworkPlayer, as_tensors, build_network
from quintaquark.games import Batch, Quinta
from quintaquark.games.quinta.encoding import FOE_STONES, OWN_STONES
from quintaquark.games.workers import spread
from quintaquark.train.budget import Budget
from quintaquark.train.config import ZeroConfig
from quintaquark.train.learner import SEED_LIMIT, Figures, Learner, choose_device, prefixed, under
from quintaquark.train.zero.replay import Replay
from quintaquark.train.zero.selfplay import Search, Targets, play_games

#: Examples are made in parts of this many, each from a seed of its own, so threads change nothing.
PART = 512
_TEST_GAMES, _TEST_OPENING = 400, 3
_WARM_UP = 0.005


class ZeroLearner(Learner):
    """Its steps are the examples made."""

    scored_by = "the bare policy against advanced"

    def __init__(self, config: ZeroConfig) -> None:
        self._seed, self._settings = config.seed, config.zero
        self._start = Quinta(config.zero.size)
        self.card = Card(
            game="quinta",
            size=config.zero.size,
            encoding="point",
            network="lines",
            width=config.zero.width,
        )
        torch.manual_seed(config.seed)
        self.network = build_network(self.card).to(choose_device(config.device))
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(),
            betas=(0.9, 0.99),
            weight_decay=config.zero.weight_decay,
            fused=True,
        )
        self._replay = Replay(config.zero.size, config.zero.replay)
        self._games = 0
        self._figures: Figures = {}
        self.begin(0)

    def begin(self, steps_so_far: int) -> None:
        self._chance = np.random.default_rng([self._seed, steps_so_far])

    def phase(self, budget: Budget) -> str:
        return "self-play"

    def advance(self, budget: Budget) -> None:
        settings, spent = self._settings, budget.spent
        examples = self._play()
        shape = min(0.2 + spent / _WARM_UP, (1 + math.cos(math.pi * spent)) / 2)
        self.optimizer.param_groups[0]["lr"] = rate = settings.learning_rate * shape
        losses = [
            self._fit() for _ in range(math.ceil(examples * settings.reuse / settings.batch_size))
        ]
        policy_loss, value_loss = np.mean(losses, axis=0)
        self._figures |= {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "learning_rate": rate,
        }
        budget.steps += examples

    def _play(self) -> int:
        settings, view, network = self._settings, self._start._encoding(), bake(self.weights())
        search = Search(*(getattr(settings, name) for name in Search._fields))
        seeds = self._chance.integers(SEED_LIMIT, size=settings.parts).tolist()
        parts = [
            Targets(
                view.allocate(PART),
                np.empty((PART, view.choices), np.float32),
                np.empty(PART, np.float32),
            )
            for _ in seeds
        ]

        def play(first: int, stop: int) -> list[tuple[int, int]]:
            tree, start = (
                new_tree(self.card.size, max(search.nodes, search.cheap_nodes)),
                self._start._states,
            )
            return [
                play_games(tree, network, start, start.copy(), search, seeds[part], parts[part])
                for part in range(first, stop)
            ]

        threads = min(torch.get_num_threads(), len(parts))
        spans = spread(play, (), [len(parts) * span // threads for span in range(threads + 1)])
        games, plies = np.concatenate(spans).sum(0).tolist()
        for part in parts:
            self._replay.add(part)
        self._games += games
        self._figures = {"episodes": self._games, "episode_length": plies / games}
        return PART * len(parts)

    def _fit(self) -> tuple[float, float]:
        sample = self._replay.sample(self._settings.batch_size, self._chance)
        planes, points, chances, values = (
            as_tensors(array, self.network.device) for array in sample
        )
        output = self.network(planes)
        taken = (planes[:, OWN_STONES] + planes[:, FOE_STONES]).flatten(1).bool()
        policy = output.logits[:, 0].masked_fill(taken, -1e4).log_softmax(1)
        policy_loss = -(policy.gather(1, points) * chances).sum(1).mean()
        # The search reads a value as tanh(v), which is a chance of winning of sigmoid(2v).
        value_loss = functional.binary_cross_entropy_with_logits(
            2 * output.values, (1 + values) / 2
        )
        self.optimizer.zero_grad()
        (policy_loss + self._settings.value_weight * value_loss).backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        self.optimizer.step()
        return policy_loss.item(), value_loss.item()

    def figures(self) -> Figures:
        return {**self._figures, "phase": "self-play", "score": self._score()}

    def _score(self) -> float:
        """A quick match on training's own seeds. It draws none of the run's randomness."""
        chance = np.random.default_rng([self._seed, self._games, 1])
        players = NetworkPlayer("learner", self.card, self.network, 0, 0), "advanced"
        entrants = [Entrant(player, self._start) for player in players]
        games, sides = Batch(self._start, _TEST_GAMES), np.arange(_TEST_GAMES) % 2
        games.reset(opening_plies=_TEST_OPENING, seed=int(chance.integers(SEED_LIMIT)))
        while not games.over.all():
            for index, entrant in enumerate(entrants):
                slots = np.flatnonzero(~games.over & (games.movers == sides ^ index))
                if len(slots):
                    seeds = chance.integers(SEED_LIMIT, size=len(slots))
                    play_replies(games, slots, entrant.reply(games, slots, seeds))
        return float(np.where(games.winners < 0, 0.5, games.winners == sides).mean())

    def state(self) -> Tensors:
        replay = prefixed("replay", self._replay.arrays)
        return {**super().state(), **replay, "games": np.array(self._games)}

    def restore(self, tensors: Tensors) -> None:
        super().restore(tensors)
        self._games = int(tensors["games"])
        stored = under("replay", tensors)
        for name, array in self._replay.arrays.items():
            array[...] = stored[name]
