"""What a player is."""

import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from quintaquark.common.rng import as_seed, counter_hashes
from quintaquark.common.threads import share_out
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.game import Move
from quintaquark.games.rules import Int64s, State


@runtime_checkable
class Player(Protocol):
    """Anything with these two methods can play.

    It may also have `act_batch(games, seeds)`, which returns a move for each game of a `Batch` and
    takes all its randomness from that game's seed, and `assess(game)`, for review.
    """

    def act(self, game: Any) -> Move:
        """The mover's move, as `game.play` takes it. The game is left as it was."""

    def reset(self, seed: int | None = None) -> None:
        """A new game begins."""


class Assessment(NamedTuple):
    #: Shaped like `game.legal_mask()`.
    probabilities: NDArray[np.float32]
    #: The mover's prospects, in the units of the player's own training; higher is better.
    value: float


def certainty(game: Game, move: Move) -> NDArray[np.float32]:
    """The probabilities of a player that is sure of its move."""
    game.copy().play(move)  # refuses a move that is none
    mask = game.legal_mask()
    chosen = np.asarray(move)[..., None] == np.arange(mask.shape[-1])
    probabilities: NDArray[np.float32] = (chosen & mask).astype(np.float32)
    return probabilities


class BatchPlayer(ABC):
    """A player that keeps nothing between moves, so that one of it can serve many games."""

    #: The SHA-256 of its weights, if it has any.
    weights_hash: str | None = None
    #: The side of the board that it was trained on, if it is bound to one.
    size: int | None = None

    def __init__(self, name: str, game: str, seed: int | None = 0) -> None:
        self.name = name
        self.game = game
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        self._seed = as_seed(seed)
        self._decisions = 0

    def act(self, game: Game) -> Move:
        self._require_move(game)
        move = self.act_batch(Batch(game, 1), self._next_seeds())[0]
        self._decisions += 1
        return int(move) if np.ndim(move) == 0 else move.astype(np.int8)

    @abstractmethod
    def act_batch(self, games: Batch, seeds: Int64s) -> Any:
        """A move for each game, none of which is over."""

    def check(self, game: Game) -> None:
        """Refuse a game that this player cannot play."""
        if game.name != self.game:
            raise UsageError(f"the player {self.name} plays {self.game}, not {game.name}")
        if self.size is not None and self.size != (size := len(game.board)):
            raise UsageError(f"the player {self.name} was trained on size {self.size}, not {size}")

    def _require_move(self, game: Game) -> None:
        self.check(game)
        game.require_playing()

    def _next_seeds(self) -> Int64s:
        return counter_hashes([self._seed], self._decisions)

    def __repr__(self) -> str:
        return f"<player {self.name} of {self.game}>"


# Players that think about one game at a time, in kernels that threads can share.


class OneByOnePlayer(BatchPlayer):
    #: A match hands it few games at a time, so that they are soon finished and saved.
    games_at_once = 16

    @abstractmethod
    def _choose(self, state: State, seed: int) -> tuple[int, float]:
        """The move's code, and the mover's prospects from -1 to 1."""

    def act_batch(self, games: Batch, seeds: Int64s) -> Int64s:
        return games.moves_from_codes(self._choose_all(games, seeds)[0])

    def assess(self, game: Game) -> Assessment:
        """Certainty in the move that `act` would make next, and the prospects from -1 to 1."""
        self._require_move(game)
        games = Batch(game, 1)
        codes, values = self._choose_all(games, self._next_seeds())
        return Assessment(certainty(game, games.moves_from_codes(codes)[0]), values[0])

    def _choose_all(self, games: Batch, seeds: Int64s) -> tuple[Int64s, list[float]]:
        self.check(games[0])
        seeds = np.array(seeds, np.int64)
        if seeds.shape != (len(games),):
            raise UsageError(f"expected {len(games)} seeds, one a game, got shape {seeds.shape}")
        codes, values = np.zeros(len(games), np.int64), [0.0] * len(games)

        def serve(slots: Iterator[int]) -> None:
            for slot in slots:
                codes[slot], values[slot] = self._choose(games.states[slot], seeds[slot])

        share_out(np.flatnonzero(~games.over).tolist(), serve, len(games))
        return codes, values


# What a user's player can do wrong, and how that is told.


#: A player that calls `sys.exit` has failed; it must not end the program that asked it.
FAULTS = (Exception, SystemExit)


def describe(fault: BaseException) -> str:
    return str(fault) if isinstance(fault, UsageError) else f"{type(fault).__name__}: {fault}"


def failure(player: str, fault: BaseException) -> UsageError:
    """The error where a player cannot forfeit. The command line shows no traceback but this."""
    message = f"the player {player} failed: {describe(fault)}"
    if not isinstance(fault, UsageError) and (frames := traceback.extract_tb(fault.__traceback__)):
        message += f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    return UsageError(message)
