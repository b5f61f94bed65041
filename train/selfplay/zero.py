"""Gumbel AlphaZero for Quinta: a network plays itself, and is fitted to the results of its search.

Several games are played side by side, so that a network in torch is asked about all of them at
once. A part stops when it has its examples, and the next part takes its games on from there.

As in KataGo's playout cap randomisation, many moves get a cheap search, and only the others become
examples. Those are packed small, to travel between workers and to be saved with every checkpoint.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.nn import functional

from quintaquark.baselines.agents.modules import TrainedAgent
from quintaquark.baselines.agents.search import evaluator
from quintaquark.baselines.checkpoints import FORMAT, Checkpoint, ModelConfig, Tensors
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.networks import OwnNetwork, as_tensors, load_network, with_weights
from quintaquark.baselines.quinta.mcts import SearchConfig, Searcher
from quintaquark.baselines.quinta.networks import bake
from quintaquark.baselines.spaces import add_mask
from quintaquark.baselines.specs import as_player, load_player
from quintaquark.common.errors import UsageError
from quintaquark.common.jit import entry
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash, randint
from quintaquark.common.validation import validated
from quintaquark.envs.symmetry import SYMMETRIES, transform_action, transform_observation
from quintaquark.games import Batch, Quinta
from quintaquark.games.encoding import Observation
from quintaquark.games.quinta.encoding import OWN_PAIRS, encoding
from quintaquark.games.quinta.rules import (
    PAIRS_TO_WIN,
    QuintaState,
    cell_of,
    forced_move,
    is_legal,
    opening_move,
    play,
    restart,
)
from quintaquark.games.rules import PLAYING, Bools, Int8s, Int64s
from quintaquark.train.learner import SEED_LIMIT
from quintaquark.train.selfplay.gumbel import Halving, sequential_halving
from quintaquark.train.selfplay.learner import Maker, Part, SelfPlayLearner
from quintaquark.train.settings import Zero, ZeroConfig

#: A policy target keeps its likeliest points.
KEPT_POINTS = 24
#: The examples in a part.
PART = 512
#: From `first_part`, a part grows as this share of the examples so far. A round's targets improve
#: on its policy by a bounded step, so an early run advances by its rounds more than by their size.
_PART_GROWTH = 1 / 400
#: A part has at least so many examples for each of its games, for the later to correct the earlier.
_LEAST_PLIES = 8
#: The default of `games`: where the network runs in kernels, in torch on a CPU, and on a GPU.
_KERNEL_GAMES, _CPU_GAMES, _GPU_GAMES = 8, 64, 512
#: The evaluations of so many searches are cached for each game.
_SEARCHES_CACHED = 4


class Ongoing(NamedTuple):
    """The games that one part hands to the next. Their logs lack the openings."""

    games: Batch
    #: The side of each that is Advanced's or the frozen opponent's, if either plays.
    other_sides: Int64s
    has_classic: Bools


def packed(planes: Int8s, policies: Any, values: Any) -> Tensors:
    points = np.argpartition(-policies, KEPT_POINTS, axis=1)[:, :KEPT_POINTS]
    probabilities = np.take_along_axis(policies, points, 1)
    return {
        "stones": np.packbits(planes[:, :OWN_PAIRS].reshape(len(planes), -1), axis=1),
        "pairs": planes[:, OWN_PAIRS:, 0, 0].copy(),
        "points": points.astype(np.int16),
        "chances": (probabilities / probabilities.sum(1, keepdims=True)).astype(np.float16),
        "values": values.astype(np.float32),
    }


def planes_of(examples: Tensors, size: int) -> Any:
    stones = np.unpackbits(examples["stones"], axis=1, count=2 * size * size)
    planes = np.empty((len(stones), 4, size, size), np.int8)
    planes[:, :OWN_PAIRS] = stones.reshape(-1, 2, size, size)
    planes[:, OWN_PAIRS:] = examples["pairs"][:, :, None, None]
    return planes


def observed(planes: Int8s, with_mask: bool, flat: bool) -> tuple[Observation, Int8s]:
    """What `spaces.observe` gives for the positions that have these planes."""
    stones, view = planes[:, :OWN_PAIRS].reshape(len(planes), 2, -1), encoding(planes.shape[-1])
    observation, masks = planes, 1 - stones[:, 0] - stones[:, 1]
    if flat:
        parts = stones[:, 0], stones[:, 1], planes[:, OWN_PAIRS:, 0, 0] / PAIRS_TO_WIN
        observation, view = np.hstack(parts, dtype=np.float32), view.flat
    return add_mask(view, observation, masks) if with_mask else observation, masks


@entry
def _open(states: Structs[QuintaState], plies: Int64s, reaches: Int64s, seed: int) -> None:
    """With a reach, stones fall anywhere in that square around the centre, if they may."""
    for k, state in enumerate(states):
        restart(state)
        play(state, forced_move(state)[1])
        centre, side = state.size // 2, 2 * min(reaches[k], state.size // 2) + 1
        for ply in range(plies[k]):
            if state.ending == PLAYING:
                ply_seed = counter_hash(counter_hash(seed, k), ply)
                down, right = divmod(randint(ply_seed, side * side), side)
                point = (centre + down - side // 2) * state.size + centre + right - side // 2
                is_free = is_legal(state, cell_of(state, point))
                play(state, point if is_free else opening_move(state, ply_seed))


class SelfPlay:
    """The games of one part. An `opponent` has one side of each, and its moves are no examples."""

    def __init__(
        self,
        learner: Searcher,
        opponent: Searcher | None,
        settings: Zero,
        seed: int,
        ongoing: Ongoing | None,
    ) -> None:
        self._learner, self._opponent, self._settings = learner, opponent, settings
        self._rng = np.random.default_rng(seed)
        self._advanced = load_player("advanced,tie_break=random")
        count = settings.games or 1
        self._ongoing = ongoing or Ongoing(
            Batch(Quinta(settings.size), count), np.zeros(count, np.int64), np.zeros(count, bool)
        )
        if ongoing is None:
            self._restart(np.arange(count))

    def play(self, examples: int) -> Part:
        """Play on until there are so many examples."""
        settings, (games, other_sides, has_classic) = self._settings, self._ongoing
        history, lengths, values = [], [], np.zeros(len(games))
        while examples:
            while len(ended := np.flatnonzero(games.over)):
                self._restart(ended)
                values[ended] = 0
            theirs = games.movers == other_sides
            classic = theirs & has_classic
            frozen = theirs & ~classic & (self._opponent is not None)
            own = ~classic & ~frozen
            share = settings.full_share * (1 - settings.focus * values**2)
            full = own & (self._rng.random(len(games)) < share)
            full &= full.cumsum() <= examples
            examples -= int(full.sum())

            moves = np.zeros(len(games), np.int64)
            if classic.any():
                moves = self._advanced.decide(games, self._seeds(len(games))).codes
            if self._opponent:
                jobs = self._search(self._opponent, games.states[frozen], settings.nodes)
                moves[frozen] = jobs["move"]
            budgets = np.where(full, settings.nodes, settings.cheap_nodes)[own]
            jobs = self._search(self._learner, games.states[own], budgets)
            moves[own], values[own] = jobs["move"], jobs["value"]
            planes, policies = games.observe()[0], jobs["policy"][full[own], : settings.size**2]
            rewards, over = games.step(moves)
            # The opponent's values are left out, since it knows nothing of its own weaknesses.
            outcomes = np.where(own, values, np.nan), np.where(over, rewards, np.nan)
            history.append((planes[full], policies, full, *outcomes, has_classic.copy()))
            lengths += games.plies[over].tolist()

        planes, policies, full, *results = zip(*history, strict=True)
        targets = _value_targets(settings, *map(np.stack, results))[np.stack(full)]
        made = packed(np.concatenate(planes), np.concatenate(policies), targets)
        return Part(made, len(lengths), sum(lengths), self._ongoing)

    def _seeds(self, count: int) -> Int64s:
        return self._rng.integers(SEED_LIMIT, size=count)

    def _search(self, searcher: Searcher, states: Structs[QuintaState], budgets: Any) -> Any:
        jobs = Halving.zeros(len(states))
        jobs["budget"], jobs["seed"] = budgets, self._seeds(len(states))
        jobs["discount"], jobs["stretch"] = self._settings.discount, self._settings.stretch
        searcher.run(sequential_halving, states, jobs)
        return jobs

    def _restart(self, rows: Int64s) -> None:
        """Most random openings favour one side so much that its mistakes cost nothing.

        So half of the games take the most even of several.
        """
        settings, (games, other_sides, has_classic) = self._settings, self._ongoing
        count, tries = len(rows), settings.opening_tries
        other_sides[rows], scatters, balances = self._rng.integers(2, size=(3, count))
        has_classic[rows] = self._rng.random(count) < settings.classic_share
        plies = self._rng.integers(settings.opening_plies + 1, size=count).repeat(tries)
        states = games.states[rows].repeat(tries)
        _open(states, plies, (settings.opening_reach * scatters).repeat(tries), self._seeds(1)[0])
        leads, is_judged = np.zeros(len(states)), balances.repeat(tries) * tries > 1
        leads[is_judged] = abs(self._search(self._learner, states[is_judged], 0)["value"])
        games.states[rows] = states[np.arange(count) * tries + leads.reshape(count, -1).argmin(1)]


def _value_targets(settings: Zero, values: Any, rewards: Any, has_classic: Bools) -> Any:
    """TD(λ) for the movers, by ply and game. A value or a final reward that is missing is NaN.

    A search's own value stands alone where the game has yet to go on, and where Advanced has a
    side: what happens later then says nothing about the position.
    """
    targets, later = np.empty_like(values), np.full(values.shape[1], np.nan)
    for ply in reversed(range(len(values))):
        later = settings.discount * np.where(np.isnan(rewards[ply]), -later, rewards[ply])
        own = np.where(np.isnan(values[ply]), later, values[ply])
        mixed = own + settings.td_lambda * (later - own)
        later = targets[ply] = np.where(np.isnan(later) | has_classic[ply], own, mixed)
    return targets


def part_maker(
    model_config: ModelConfig,
    weights: Tensors,
    settings: Zero,
    opponent: Checkpoint | None,
    examples: int,
    device: str,
) -> Callable[[int, Ongoing | None], Part]:
    def searchers(
        config: ModelConfig, tensors: Tensors, load: Callable[[], Network]
    ) -> Callable[[], Searcher]:
        if config.searches_in_kernels:
            network: Any = bake(config, tensors)
        else:
            network = evaluator(TrainedAgent(config.network, config, load().to(device)).view)
        search = SearchConfig(
            value_weighting=settings.value_weighting, squashes=config.values != "outcome"
        )
        nodes, games = max(settings.nodes, settings.cheap_nodes), settings.games or 1
        return lambda: Searcher(
            network, settings.size, nodes, search, games, _SEARCHES_CACHED * games
        )

    own = searchers(model_config, weights, lambda: with_weights(model_config, as_tensors(weights)))
    frozen = opponent and searchers(
        opponent.model_config, opponent.tensors, lambda: load_network(opponent)
    )

    def make(seed: int, ongoing: Ongoing | None) -> Part:
        return SelfPlay(own(), frozen and frozen(), settings, seed, ongoing).play(examples)

    return make


class ZeroLearner(SelfPlayLearner):
    steps_per_test_game = 12

    def __init__(self, config: ZeroConfig) -> None:
        settings, shape = config.zero, config.network.as_stored() | config.observed
        # A user's class may end in a tanh of its own, and under PPO its values are results too.
        values = "outcome" if "options" in shape else "before_tanh"
        shape |= {"game": "quinta", "size": settings.size, "encoding": "point", "values": values}
        if settings.precision == "int16" and shape["network"] == "graph" and not shape["width"] % 2:
            shape["precision"] = "int16"
        planes, masks = Batch(Quinta(settings.size), 1).observe()
        model_config = validated(ModelConfig, shape, "network", FORMAT)
        super().__init__(config, settings, model_config, packed(planes, masks, np.zeros(1)))
        if isinstance(self.network, OwnNetwork) and self.network.value_shape is None:
            raise UsageError(
                f"the network {model_config.network} gives no values, which a search needs: "
                "return (logits, values) from its forward"
            )
        if settings.opponent:  # refuses one that cannot search this board
            as_player(settings.opponent, Quinta(settings.size), nodes=settings.nodes)
        in_torch = _CPU_GAMES if self.network.device.type == "cpu" else _GPU_GAMES
        games = settings.games or (_KERNEL_GAMES if model_config.searches_in_kernels else in_torch)
        self._settings = settings.model_copy(update={"games": games})

    def _maker(self, spent: float) -> tuple[Maker, tuple[Any, ...]]:
        settings = self._settings
        first = min(settings.first_nodes or settings.nodes, settings.nodes)
        now = settings.model_copy(update={"nodes": round(first + spent * (settings.nodes - first))})
        grown = max(settings.first_part or PART, int(self._replay.added * _PART_GROWTH))
        examples = max(min(grown, PART), _LEAST_PLIES * (settings.games or 1))
        device = "cpu" if self.cluster else str(self.network.device)
        return part_maker, (now, self._opponent, examples, device)

    def _losses(self, examples: Tensors) -> tuple[Tensor, dict[str, Tensor]]:
        size = self.model_config.size
        planes = planes_of(examples, size)
        if not self.model_config.kind:  # our own networks are symmetric as they are
            turns = self._rng.integers(SYMMETRIES, size=len(planes))
            planes = transform_observation(planes, turns)
            examples["points"] = transform_action(examples["points"], turns[:, None], size)
        observation, masks = observed(planes, **self.model_config.form)
        output = self.network(as_tensors(observation, self.network.device))
        targets = as_tensors(examples | {"taken": masks == 0}, self.network.device)
        policy = output.logits[:, 0].masked_fill(targets["taken"], -1e4).log_softmax(1)
        policy_loss = (
            -(policy.gather(1, targets["points"].long()) * targets["chances"]).sum(1).mean()
        )
        if self.model_config.values == "outcome":
            value_loss = functional.mse_loss(output.values, targets["values"]) / 2
        else:
            # The search reads a value as tanh(v), which is a winning probability of sigmoid(2v).
            value_loss = functional.binary_cross_entropy_with_logits(
                2 * output.values, (1 + targets["values"]) / 2
            )
        loss = policy_loss + self._settings.value_weight * value_loss
        return loss, {"policy_loss": policy_loss, "value_loss": value_loss}
