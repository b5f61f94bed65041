"""Quinta's self-play games, and the training examples that their searches give.

Several games are played side by side, so that a network in torch is asked about all of them at
once. A part stops when it has its examples, and the next part takes its games on from there.

As in KataGo's playout cap randomisation, many moves get a cheap search, and only the others become
examples. Those are packed small, to travel between workers and to be saved with every checkpoint.
"""

from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.checkpoints import Tensors
from quintaquark.baselines.quinta.mcts import Searcher
from quintaquark.baselines.spaces import add_mask
from quintaquark.baselines.specs import load_player
from quintaquark.common.jit import entry
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash, randint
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
from quintaquark.train.selfplay.learner import Part
from quintaquark.train.settings import Zero

#: A policy target keeps its likeliest points.
KEPT_POINTS = 24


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
