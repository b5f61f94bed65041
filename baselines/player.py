"""What a player is, the one call by which it is asked, and what its failures mean."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.faults import FAULTS, is_machine_fault
from quintaquark.common.rng import as_seed, counter_hashes
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.game import Move
from quintaquark.games.rules import Int64s

NO_TACTIC = -1
#: What a player keeps about one game between its moves. A "seed" in it begins a new game.
Memory = dict[Any, Any]
#: The name of a classic tactic, and what `ClassicPlayer.explain` tells about it.
Explanation = tuple[str, Any]


@runtime_checkable
class Player(Protocol):
    """Anything with these two methods can play.

    It may also have `act_batch(games, seeds)`, which returns a move for each game of a `Batch` and
    takes all its randomness from that game's seed, and `assess(game)`, which returns an
    `Assessment` for the overlay.
    """

    def act(self, game: Any) -> Move:
        """Choose a move, and leave the game as it was.

        Args:
            game: A `Quinta` or `Quark` game that is not over.

        Returns:
            The mover's move, as `game.play` takes it.
        """

    def reset(self, seed: int | None = None) -> None:
        """Begin a new game.

        Args:
            seed: Fixes the player's random choices in that game.
        """


class Assessment(NamedTuple):
    """What a player makes of a position.

    Attributes:
        probabilities: Shaped like `game.legal_mask()`. A player without a policy puts all the
            weight on its move.
        value: The mover's prospects, in the units of the player's own training; higher is better.
            NaN if the player has no value.
    """

    probabilities: NDArray[np.float32]
    value: float


@dataclass
class Decision:
    """A player's answer for a batch of games. Every field has a row for each game."""

    #: The moves, as `Batch.play_codes` takes them.
    codes: Int64s
    #: The classic AI's tactic numbers, or `NO_TACTIC`.
    tactics: Int64s
    #: The movers' prospects, or NaN where the player has no value.
    values: NDArray[np.float64]
    #: Shaped like `legal_mask()`. None unless asked for, and if the player has no real policy.
    policy: NDArray[np.float32] | None = None
    #: None unless asked for, and if the player has no tactics.
    explanations: list[Explanation] | None = None
    #: By row: what a user's player raised, or why its move is illegal.
    faults: dict[int, BaseException] = field(default_factory=dict)

    @classmethod
    def blank(cls, count: int) -> Self:
        """Rows for a player to fill in: no tactic and no value."""
        return cls(np.zeros(count, np.int64), np.full(count, NO_TACTIC), np.full(count, np.nan))

    def checked(self) -> Self:
        """This decision, or else its first fault is raised."""
        for fault in self.faults.values():
            raise fault
        return self


class BatchPlayer:
    """A player that serves many games at once. A subclass implements `_decide` or `decide`.

    Whatever it raises stops a match. Only the faults in its `Decision` are forfeits.
    """

    #: The SHA-256 of its weights, if it has any.
    weights_hash: str | None = None
    #: For a `.zip`, the SHA-256 of the file.
    file_hash: str | None = None
    #: The side of the board that it was trained on, if it is bound to one.
    size: int | None = None
    #: Whether its moves depend on the earlier positions of a game, which it keeps in a `Memory`.
    remembers = False

    def __init__(self, name: str, game: str, seed: int | None = 0) -> None:
        self.name = name
        self.game = game
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        self._seed = as_seed(seed)
        self._decisions = 0

    def decide(
        self,
        games: Batch,
        seeds: Int64s,
        full: bool = False,
        memories: Sequence[Memory] | None = None,
    ) -> Decision:
        """The one call by which a player is asked. The games are left as they were.

        Args:
            games: The positions. The rows of finished games mean nothing.
            seeds: One for each game. All randomness comes from these.
            full: Whether to work out the policy and the explanations too. It changes no move.
            memories: One for each game, for a player that `remembers`.
        """
        seeds = self._checked(games, seeds)
        with games.lock:
            return self._decide(games, seeds, full)

    def _checked(self, games: Batch, seeds: Int64s) -> Int64s:
        self.check(games[0])
        seeds = np.array(seeds, np.int64)
        if seeds.shape != (len(games),):
            raise UsageError(f"expected {len(games)} seeds, one a game, got shape {seeds.shape}")
        return seeds

    def _decide(self, games: Batch, seeds: Int64s, full: bool) -> Decision:
        raise NotImplementedError

    def act(self, game: Game) -> Move:
        codes = self._decide_next(game, full=False).codes
        self._decisions += 1
        return move_of(game, codes)

    def act_batch(self, games: Batch, seeds: Int64s) -> Int64s:
        """A move for each game, none of which is over."""
        return games.moves_from_codes(self.decide(games, seeds).checked().codes)

    def check(self, game: Game) -> None:
        """Refuse a game that this player cannot play."""
        if game.name != self.game:
            raise UsageError(f"the player {self.name} plays {self.game}, not {game.name}")
        if self.size is not None and self.size != (size := len(game.board)):
            raise UsageError(f"the player {self.name} was trained on size {self.size}, not {size}")

    def _decide_next(self, game: Game, full: bool) -> Decision:
        """The decision that the next `act` would make."""
        self._require_move(game)
        return self.decide(Batch(game, 1), self._next_seeds(), full).checked()

    def _require_move(self, game: Game) -> None:
        self.check(game)
        game.require_playing()

    def _next_seeds(self) -> Int64s:
        return counter_hashes([self._seed], self._decisions)

    def __repr__(self) -> str:
        return f"<player {self.name} of {self.game}>"


class AssessingPlayer(BatchPlayer):
    """A player that has a policy, a value or both."""

    def assess(self, game: Game) -> Assessment:
        """The probabilities and the value behind the move that `act` would make next."""
        decision = self._decide_next(game, full=True)
        if decision.policy is None:
            return Assessment(
                one_hot_policy(game, move_of(game, decision.codes)), float(decision.values[0])
            )
        return Assessment(decision.policy[0], float(decision.values[0]))


class ObjectPlayer(BatchPlayer):
    """A user's object behind `decide`. Its errors and illegal moves cost it the game at hand.

    An object without `act_batch` may remember its game. Given `another`, which makes a new one,
    each `Memory` gets an object of its own. A memory's "seed" resets the object before it moves.
    """

    def __init__(self, player: Any, game: str, another: Callable[[], Any] | None = None) -> None:
        name = getattr(player, "name", None)
        super().__init__(name if isinstance(name, str) else type(player).__name__, game)
        self.player, self._another, self._unused = player, another, [player]
        self.remembers = not hasattr(player, "act_batch")
        self.weights_hash = getattr(player, "weights_hash", None)

    def decide(
        self,
        games: Batch,
        seeds: Int64s,
        full: bool = False,
        memories: Sequence[Memory] | None = None,
    ) -> Decision:
        seeds, decision = self._checked(games, seeds), Decision.blank(len(games))
        if not self.remembers and not full:
            try:
                moves = self.player.act_batch(games.select(), seeds.copy())
                decision.codes[:] = games.select().move_codes(moves)
                return decision
            except FAULTS as fault:
                # Asked one by one below, so that it loses only the games that it fails at.
                self._require_own(fault)
        for row in np.flatnonzero(~games.over).tolist():
            player = self._player_of(memories[row]) if memories else self.player
            try:
                if memories and "seed" in memories[row]:
                    player.reset(memories[row].pop("seed") % 2**32)
                if full:
                    _add_opinion(decision, row, player, games[row])
                if self.remembers:
                    move = player.act(games[row].copy())
                else:
                    move = player.act_batch(games.select([row]), seeds[[row]])[0]
                decision.codes[row] = games[row].move_code(move)
            except FAULTS as fault:
                self._require_own(fault)
                decision.faults[row] = fault
        return decision

    def _player_of(self, memory: Memory) -> Any:
        if self._another is None:
            return self.player
        if "player" not in memory:
            memory["player"] = self._unused.pop() if self._unused else self._another()
        return memory["player"]

    def _require_own(self, fault: BaseException) -> None:
        if is_machine_fault(fault):
            raise fault


def _add_opinion(decision: Decision, row: int, player: Any, game: Game) -> None:
    """Fill in a row from an object's `assess` or `explain`, if it has one."""
    count, shape = len(decision.codes), game.legal_mask().shape
    if hasattr(player, "assess"):
        probabilities, value = player.assess(game.copy())
        probabilities = np.asarray(probabilities, np.float32)
        if probabilities.shape != shape or not np.isfinite(probabilities).all():
            raise UsageError(f"the player's assess must give finite probabilities of shape {shape}")
        if decision.policy is None:
            decision.policy = np.zeros((count, *shape), np.float32)
        decision.policy[row] = probabilities.clip(0, 1)
        decision.values[row] = value if value is not None and np.isfinite(float(value)) else np.nan
    elif hasattr(player, "explain"):
        decision.explanations = decision.explanations or [("", None)] * count
        decision.explanations[row] = player.explain(game.copy())


def move_of(game: Game, codes: Int64s) -> Move:
    """The move for a batch of one code, as `game.play` takes it."""
    move = Batch(game, 1).moves_from_codes(codes)[0]
    return int(move) if np.ndim(move) == 0 else move.astype(np.int8)


def one_hot_policy(game: Game, move: Move) -> NDArray[np.float32]:
    """The probabilities of a player that is sure of its move."""
    game.copy().play(move)  # refuses a move that is none
    mask = game.legal_mask()
    chosen = np.asarray(move)[..., None] == np.arange(mask.shape[-1])
    probabilities: NDArray[np.float32] = (chosen & mask).astype(np.float32)
    return probabilities


def _use_one_torch_thread() -> None:
    """torch's thread pool does not survive a fork: a child that waits for it hangs."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_use_one_torch_thread)
# A forked worker may be the first to import this module.
if multiprocessing.parent_process() and multiprocessing.get_start_method(True) == "fork":
    _use_one_torch_thread()
