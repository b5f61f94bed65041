"""The players that run inside the kernels: random, and the classic AI."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.player import BatchPlayer, Player
from quintaquark.baselines.quark import classic as quark
from quintaquark.baselines.quinta import classic as quinta
from quintaquark.common.errors import one_of
from quintaquark.common.jit import entry, inlined, named_for
from quintaquark.common.rng import counter_hash, counter_hashes, uniform, uniforms
from quintaquark.games import GAMES, Batch, Game, UsageError
from quintaquark.games.game import Move
from quintaquark.games.rules import PLAYING, Int64s, State

SKILLS = ("random", "novice", "advanced")
RANDOM, NOVICE, ADVANCED = range(len(SKILLS))
#: The skill of any other player, whom the kernels must wait for.
EXTERNAL = len(SKILLS)
STYLE = np.dtype(
    [
        ("epsilon", np.float64),
        ("handicap", np.int32),
        ("skill", np.int8),
        ("random_ties", np.bool_),
    ],
    align=True,
)
NO_TACTIC = -1
#: Counters of the draws that a move's seed gives.
BLUNDER_DRAW, CHOICE_DRAW = range(2)

_CLASSIC: dict[str, Any] = {"quinta": quinta, "quark": quark}


@functools.cache
def tactic_names(game: str) -> Any:
    """The classic AI's tactics by number, as an array that `NO_TACTIC` indexes too."""
    return np.array([*_CLASSIC[game].NAMES, None], object)


class BuiltinKernels(NamedTuple):
    choose: Callable[[State, State, int], tuple[int, int]]
    choose_all: Callable[[State, State, Int64s, Int64s, Int64s], None]


@functools.cache
def builtin_kernels(game: str) -> BuiltinKernels:
    per_game = named_for(game)
    classic, random_move = _CLASSIC[game].choose, GAMES[game].ruleset.random_move

    @inlined
    @per_game
    def choose(state: State, style: State, seed: int) -> tuple[int, int]:
        blunders = style.epsilon > 0 and uniform(counter_hash(seed, BLUNDER_DRAW)) < style.epsilon
        choice = counter_hash(seed, CHOICE_DRAW)
        if blunders or style.skill == RANDOM:
            return random_move(state, choice), NO_TACTIC
        return classic(state, style.skill == ADVANCED, style.random_ties, choice, style.handicap)  # type: ignore[no-any-return]

    @entry
    @per_game
    def choose_all(
        states: State, styles: State, seeds: Int64s, moves: Int64s, tactics: Int64s
    ) -> None:
        for i in range(len(states)):
            if states[i].ending == PLAYING:
                moves[i], tactics[i] = choose(states[i], styles[0], seeds[i])

    return BuiltinKernels(choose, choose_all)


class BuiltinPlayer(BatchPlayer):
    def __init__(self, name: str, game: str, seed: int | None, skill: int, epsilon: float) -> None:
        super().__init__(name, game, seed)
        self.style = np.array([(epsilon, 0, skill, False)], STYLE)

    def choose(self, games: Batch, seeds: Int64s) -> tuple[Int64s, Int64s]:
        """Each game's move code and tactic number."""
        self.check(games[0])
        seeds = np.array(seeds, np.int64)
        if seeds.shape != (len(games),):
            raise UsageError(f"expected {len(games)} seeds, one a game, got shape {seeds.shape}")
        codes, tactics = np.zeros(len(games), np.int64), np.full(len(games), NO_TACTIC, np.int64)
        builtin_kernels(self.game).choose_all(games.states, self.style, seeds, codes, tactics)
        return codes, tactics

    def act_batch(self, games: Batch, seeds: Int64s) -> Int64s:
        return games.moves_from_codes(self.choose(games, seeds)[0])


class ClassicPlayer(BuiltinPlayer):
    def break_ties(self, tie_break: str) -> None:
        one_of("tie_break", tie_break, ("first", "random"))
        self.style["random_ties"] = tie_break == "random"

    def explain(self, game: Game) -> tuple[str, Any]:
        """The tactic that `act` would use next, unless it blunders, and its details.

        For Quinta those are the candidate actions in spiral order; for Quark, each piece's tactic
        by `(row, col)`.
        """
        self._require_move(game)
        seed = int(counter_hashes(self._next_seeds(), CHOICE_DRAW)[0])
        advanced = bool(self.style["skill"][0] == ADVANCED)
        return _CLASSIC[self.game].explain(game.states, advanced, seed)  # type: ignore[no-any-return]


# Any player, made to move at random now and then.


class Blundering:
    def __init__(
        self, name: str, game: str, seed: int | None, player: Player, epsilon: float
    ) -> None:
        self.name, self.player, self.epsilon = name, player, epsilon
        self._random = BuiltinPlayer("random", game, seed, RANDOM, 0.0)
        self._chance = np.random.default_rng(seed)

    def reset(self, seed: int | None = None) -> None:
        self.player.reset(seed)
        self._random.reset(seed)
        self._chance = np.random.default_rng(seed)

    def act(self, game: Game) -> Move:
        return (self._random if self._chance.random() < self.epsilon else self.player).act(game)


class BatchBlundering(BatchPlayer):
    def __init__(self, name: str, game: str, seed: int | None, player: Any, epsilon: float) -> None:
        super().__init__(name, game, seed)
        self.player, self.epsilon = player, epsilon
        for passed_on in ("weights_hash", "games_at_once", "assess"):
            if hasattr(player, passed_on):
                setattr(self, passed_on, getattr(player, passed_on))
        self._random = BuiltinPlayer("random", game, seed, RANDOM, 0.0)

    def check(self, game: Game) -> None:
        super().check(game)
        if isinstance(self.player, BatchPlayer):
            self.player.check(game)

    def act_batch(self, games: Batch, seeds: Int64s) -> Int64s:
        choices = counter_hashes(seeds, CHOICE_DRAW)
        moves = self._random.act_batch(games, choices)
        careful = uniforms(seeds, BLUNDER_DRAW) >= self.epsilon
        if careful.any():
            moves[careful] = self.player.act_batch(games.select(careful), choices[careful])
        return moves
