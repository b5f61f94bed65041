"""The contract: what any player states about itself, and the one call by which it is asked."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, Self, get_args, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.faults import FAULTS, is_machine_fault
from quintaquark.common.errors import one_of, whole_number
from quintaquark.common.rng import as_seed, counter_hashes, uniforms
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.game import Move
from quintaquark.games.rules import Int64s

NO_TACTIC = -1
#: A move's seed is hashed with these counters: for whether to blunder, and for the choice of move.
BLUNDER_DRAW, CHOICE_DRAW = range(2)

#: "outcome" is the mover's expected result, from -1 to 1. "return" is in the units of the player's
#: own training reward, which we do not know, so only the order of its values can be relied on.
ValueScale = Literal["outcome", "return"]
#: A value head without a tanh may overshoot an outcome, but not as far as this.
_MOST_OUTCOME = 2
#: What a player keeps about one game between its moves. A "seed" in it begins a new game.
Memory = dict[Any, Any]
Memories = Sequence[Memory] | None
#: The name of a classic tactic, and what `ClassicPlayer.explain` tells about it.
Explanation = tuple[str, Any]


@runtime_checkable
class Player(Protocol):
    """Anything with these two methods can play.

    It may also have `act_batch(games, seeds)`, which returns a move for each game of a `Batch` and
    takes all its randomness from that game's seed, and `assess(game)`, which returns an
    `Assessment` for the overlay. If its values are expected results from -1 to 1, it says so with
    `value_scale = "outcome"`. The sentences in its `caveats` are copied into every result.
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
        value: The mover's prospects, on the player's `value_scale`; higher is better. NaN if
            the player has no value.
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
    #: The movers' prospects, or NaN. A player may leave them out unless asked in full.
    values: NDArray[np.float64]
    #: Shaped like `legal_mask()`. None unless asked for, and if the player has no real policy.
    policy: NDArray[np.float32] | None = None
    #: None unless asked for, and if the player has no tactics.
    explanations: list[Explanation] | None = None
    #: By row: what a user's player raised, or why its move is illegal.
    faults: dict[int, BaseException] = field(default_factory=dict)

    @classmethod
    def blank(cls, count: int, policy_for: Game | None = None) -> Self:
        """Rows for a player to fill in: no tactic, no value and, given a game, an empty policy."""
        rows = cls(np.zeros(count, np.int64), np.full(count, NO_TACTIC), np.full(count, np.nan))
        if policy_for is not None:
            rows.policy = np.zeros((count, *policy_for.legal_mask().shape), np.float32)
        return rows

    def checked(self) -> Self:
        """This decision, or else its first fault is raised."""
        for fault in self.faults.values():
            raise fault
        return self

    def probabilities(self, game: Game) -> NDArray[np.float32]:
        """In a decision about one game: the policy, or else all the weight on the move."""
        if self.policy is not None:
            return self.policy[0]  # type: ignore[no-any-return]
        mask = game.legal_mask()
        chosen = np.asarray(move_of(game, self.codes))[..., None] == np.arange(mask.shape[-1])
        return np.asarray(chosen & mask, np.float32)


class BatchPlayer:
    """A player that serves many games at once. A subclass implements `_decide`.

    The attributes, `check` and `caveats_in` are what it states about itself.
    Whatever it raises stops a match. Only the faults in its `Decision` are forfeits.
    """

    #: The SHA-256 of its weights, if it has any.
    weights_hash: str | None = None
    #: The side of its board, if it does not fit the game's usual one. `check` decides on any board.
    size: int | None = None
    #: The action encoding that it answers in, if it is an agent of an environment.
    encoding: str | None = None
    #: None if it gives no values.
    value_scale: ValueScale | None = None
    #: The most games that a match should hand it at a time.
    games_at_once: int = 256
    #: False if it follows one game at a time, and gains nothing from company.
    batched: bool = True
    #: Whether its moves depend on the earlier positions of a game, which it keeps in a `Memory`.
    remembers: bool = False

    def __init__(self, name: str, game: str, seed: int | None = 0) -> None:
        self.name = name
        self.game = game
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        self._seed = as_seed(seed)
        self._decisions = 0

    def decide(
        self, games: Batch, seeds: Int64s, full: bool = False, memories: Memories = None
    ) -> Decision:
        """The one call by which a player is asked. The games are left as they were.

        Args:
            games: The positions. The rows of finished games mean nothing.
            seeds: One for each game. All randomness comes from these.
            full: Whether to work out the values, policy and explanations too. It changes no move.
            memories: One for each game, for a player that `remembers`.
        """
        self.check(games[0])
        seeds = np.array(seeds, np.int64)
        if seeds.shape != (len(games),):
            raise UsageError(f"expected {len(games)} seeds, one a game, got shape {seeds.shape}")
        with games.lock:
            return self._decide(games, seeds, full, memories)

    def _decide(self, games: Batch, seeds: Int64s, full: bool, memories: Memories) -> Decision:
        raise NotImplementedError

    def act(self, game: Game) -> Move:
        codes = self._decide_next(game, full=False).codes
        self._decisions += 1
        return move_of(game, codes)

    def act_batch(self, games: Batch, seeds: Int64s) -> Int64s:
        """A move for each game, none of which is over."""
        return games.moves_from_codes(self.decide(games, seeds).checked().codes)

    def assess(self, game: Game) -> Assessment:
        """The probabilities and the value behind the move that `act` would make next."""
        decision = self._decide_next(game, full=True)
        return Assessment(decision.probabilities(game), float(decision.values[0]))

    def check(self, game: Game) -> None:
        """Refuse a game that this player cannot play."""
        if game.name != self.game:
            raise UsageError(f"the player {self.name} plays {self.game}, not {game.name}")

    def caveats_in(self, game: Game) -> tuple[str, ...]:
        """What a reader of its results in this game must know, as whole sentences."""
        return ()

    def _decide_next(self, game: Game, full: bool) -> Decision:
        """The decision that the next `act` would make."""
        game.require_playing()
        seeds = counter_hashes([self._seed], self._decisions)
        return self.decide(Batch(game, 1), seeds, full).checked()

    def __repr__(self) -> str:
        return f"<player {self.name} of {self.game}>"


class ObjectPlayer(BatchPlayer):
    """A user's object behind `decide`. Its errors and illegal moves cost it the game at hand.

    An object without `act_batch` may remember its game. Given `another`, which makes a new one,
    each `Memory` gets an object of its own. A memory's "seed" resets the object before it moves.
    """

    def __init__(self, player: Any, game: str, another: Callable[[], Any] | None = None) -> None:
        name = getattr(player, "name", None)
        super().__init__(name if isinstance(name, str) else type(player).__name__, game)
        self.player, self._another, self._unused = player, another, [player]
        self.batched = hasattr(player, "act_batch")
        self.remembers = not self.batched
        most = getattr(player, "games_at_once", self.games_at_once) if self.batched else 1
        self.games_at_once = whole_number("games_at_once", most, 1)
        self.weights_hash = getattr(player, "weights_hash", None)
        self.size = getattr(player, "size", None)
        if hasattr(player, "assess"):
            self.value_scale = getattr(player, "value_scale", "return")
            one_of("value_scale", self.value_scale, (*get_args(ValueScale), None))

    def caveats_in(self, game: Game) -> tuple[str, ...]:
        caveats = getattr(self.player, "caveats", ())
        return (caveats,) if isinstance(caveats, str) else tuple(map(str, caveats))

    def _decide(self, games: Batch, seeds: Int64s, full: bool, memories: Memories) -> Decision:
        decision = Decision.blank(len(games))
        if not self.remembers and not full:
            try:
                moves = self.player.act_batch(games.select(), seeds.copy())
                decision.codes[:] = games.select().move_codes(moves)
                return decision
            except FAULTS as fault:
                # Asked one by one below, so that it loses only the games that it fails at.
                if is_machine_fault(fault):
                    raise
        for row in np.flatnonzero(~games.over).tolist():
            player = self._player_of(memories[row]) if memories else self.player
            try:
                if memories and "seed" in memories[row]:
                    player.reset(memories[row].pop("seed") % 2**32)
                if full and hasattr(player, "assess"):
                    _add_assessment(decision, row, player, games[row])
                if self.remembers:
                    move = player.act(games[row].copy())
                else:
                    move = player.act_batch(games.select([row]), seeds[[row]])[0]
                decision.codes[row] = games[row].move_code(move)
            except FAULTS as fault:
                if is_machine_fault(fault):
                    raise
                decision.faults[row] = fault
        return decision

    def _player_of(self, memory: Memory) -> Any:
        if self._another is None:
            return self.player
        if "player" not in memory:
            memory["player"] = self._unused.pop() if self._unused else self._another()
        return memory["player"]


def _add_assessment(decision: Decision, row: int, player: Any, game: Game) -> None:
    """Fill in a row from an object's `assess`."""
    probabilities, value = player.assess(game.copy())
    probabilities, shape = np.asarray(probabilities, np.float32), game.legal_mask().shape
    if probabilities.shape != shape or not np.isfinite(probabilities).all():
        raise UsageError(f"the player's assess must give finite probabilities of shape {shape}")
    if decision.policy is None:
        decision.policy = np.zeros((len(decision.codes), *shape), np.float32)
    decision.policy[row] = probabilities.clip(0, 1)
    decision.values[row] = value if value is not None and np.isfinite(float(value)) else np.nan


class EpsilonPlayer(BatchPlayer):
    """The option `epsilon`: a player that makes the move of `random` with that probability.

    Its policy and its values are those of the player inside, as if it never moved at random.
    """

    def __init__(
        self, name: str, inner: BatchPlayer, random: BatchPlayer, epsilon: float, seed: int | None
    ) -> None:
        self.inner, self.epsilon, self._random = inner, epsilon, random
        for stated in inspect.get_annotations(BatchPlayer):
            setattr(self, stated, getattr(inner, stated))
        super().__init__(name, random.game, seed)

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        (self.inner.player if isinstance(self.inner, ObjectPlayer) else self.inner).reset(seed)

    def check(self, game: Game) -> None:
        self.inner.check(game)

    def caveats_in(self, game: Game) -> tuple[str, ...]:
        return self.inner.caveats_in(game)

    def _decide(self, games: Batch, seeds: Int64s, full: bool, memories: Memories) -> Decision:
        choices = counter_hashes(seeds, CHOICE_DRAW)
        at_random = uniforms(seeds, BLUNDER_DRAW) < self.epsilon
        decision = self._random.decide(games, choices)
        # An agent with a memory must see every position, as it would in its environment.
        if full or (self.remembers and self.batched):
            own = self.inner.decide(games, choices, full, memories)
            own.codes[at_random] = decision.codes[at_random]
            own.faults = {row: fault for row, fault in own.faults.items() if not at_random[row]}
            return own
        if len(rows := np.flatnonzero(~at_random)):
            kept = memories and [memories[row] for row in rows.tolist()]
            own = self.inner.decide(games.select(rows), choices[rows], memories=kept)
            decision.codes[rows], decision.values[rows] = own.codes, own.values
            decision.faults = {int(rows[row]): fault for row, fault in own.faults.items()}
        return decision


def require_outcomes(player: str, values: Any) -> None:
    """Refuse values that belie the scale "outcome", before a search or the judge relies on it."""
    if (largest := np.abs(values).max()) > _MOST_OUTCOME:
        raise UsageError(
            f'{player} states value_scale="outcome", which runs from -1 to 1, but gave a value of '
            f'size {largest:.3g}: end its value head in a tanh, or state "return"'
        )


def move_of(game: Game, codes: Int64s) -> Move:
    """The move for a batch of one code, as `game.play` takes it."""
    move = Batch(game, 1).moves_from_codes(codes)[0]
    return int(move) if np.ndim(move) == 0 else move.astype(np.int8)
