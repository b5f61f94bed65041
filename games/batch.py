"""Many games of one kind, stepped together one ply at a time."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quintaquark.common.errors import UsageError, whole_number
from quintaquark.common.rng import as_seed, counter_hashes
from quintaquark.games.encoding import Observation
from quintaquark.games.game import Game
from quintaquark.games.rules import AS_PLAYED, FORBIDDEN, NOBODY, PLAYING, Bools, Int8s, Int64s


class Batch(Sequence[Game]):
    """`size` copies of a game, for self-play and search. No opponent is built in.

    `batch[i]` is a live view of one game, and `batch[i] = game` loads a copy of any position.
    A finished game ignores its actions until it is reset.
    """

    def __init__(self, game: Game, size: int, *, encoding: str | None = None) -> None:
        if not isinstance(game, Game):
            raise UsageError(f"a batch is made from a game such as Quinta(), not {game!r}")
        size = whole_number("the number of games", size, 1)
        self._start = game.copy()
        self.encoding = game.get_encoding(encoding)
        self.states = np.repeat(game.states, size)
        self.logs = np.zeros((size, game.logs.shape[1]), game.logs.dtype)
        self.logs[:, : game.plies] = game.logs[0, : game.plies]

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, index: int) -> Game:  # type: ignore[override]
        index = range(len(self))[index]
        return self._start._view(self.states[index : index + 1], self.logs[index : index + 1])

    def __setitem__(self, index: int, game: Game) -> None:
        game = self.adapt(game)
        self.states[index] = game.states[0]
        self.logs[index, : game.plies] = game.logs[0, : game.plies]

    def adapt(self, game: Game) -> Game:
        if not isinstance(game, Game) or game.name != self._start.name:
            raise UsageError(f"expected a {type(self._start).__name__} game, not {game!r}")
        return game.under_rules_of(self._start)

    @property
    def movers(self) -> Int64s:
        return self.states["mover"].astype(np.int64)

    @property
    def plies(self) -> Int64s:
        return self.states["plies"].astype(np.int64)

    @property
    def over(self) -> Bools:
        over: Bools = self.states["ending"] != PLAYING
        return over

    @property
    def winners(self) -> Int64s:
        """0, 1, or -1 where nobody has won."""
        return self.states["winner"].astype(np.int64)

    def reset(
        self, slots: ArrayLike | None = None, *, opening_plies: int = 0, seed: Any = None
    ) -> None:
        """Restart the games in `slots` (indices or a mask; all by default) with a random opening.

        `seed` is one integer, or one for each restarted game.
        """
        plies = whole_number("opening_plies", opening_plies, 0, self.logs.shape[1])
        chosen = self.indices(slots)
        if np.ndim(seed) == 0:
            seeds = counter_hashes(as_seed(seed), chosen)
        else:
            seeds = np.array([as_seed(one) for one in seed], np.int64)
            if len(seeds) != len(chosen):
                raise UsageError(f"expected {len(chosen)} seeds, one a game, got {len(seeds)}")
        start = self._start
        self.logs[chosen, : start.plies] = start.logs[0, : start.plies]
        start.kernels.open_all(self.states, self.logs, start.states, chosen, seeds, plies)
        if plies and self.over[chosen].any():
            raise UsageError(f"opening_plies={plies} ends the game by itself: use fewer")

    def observe(self) -> tuple[Observation, Int8s]:
        """Fresh observations and action masks, each from its mover's side."""
        arrays = self.encoding.allocate(len(self))
        self._start.kernels.observe_all(self.states, self.encoding.form, self.movers, arrays)
        return self.encoding.observation(arrays), arrays[-1]

    def step(self, actions: ArrayLike) -> tuple[NDArray[np.float32], Bools]:
        """Take an action in every game. Returns the reward of the side that acted, and `over`.

        An illegal action loses its game.
        """
        return self.apply_actions(self.encoding.form, self.encoding.rows(actions, len(self)))

    def play(self, moves: ArrayLike) -> tuple[NDArray[np.float32], Bools]:
        """Like `step`, with moves as `Game.play` takes them and players return them."""
        return self.apply_actions(
            AS_PLAYED, self._start.get_encoding("move").rows(moves, len(self), "move")
        )

    def apply_actions(self, form: int, rows: Int64s) -> tuple[NDArray[np.float32], Bools]:
        movers, was_over = self.movers, self.over
        self._start.kernels.act_all(self.states, self.logs, form, rows)
        winners = self.winners
        decided = ~was_over & (winners != NOBODY)
        return np.where(decided, np.where(winners == movers, 1, -1), 0).astype(
            np.float32
        ), self.over

    def copy_games(self, sources: ArrayLike, targets: ArrayLike) -> None:
        """Copy games to other slots, with their history. One source may fill many targets."""
        origin, goal = self.indices(sources), self.indices(targets)
        if len(origin) not in (1, len(goal)):
            raise UsageError(f"cannot copy {len(origin)} games to {len(goal)} slots")
        plies = self.states["plies"][origin].max(initial=0)
        self.states[goal] = self.states[origin]
        self.logs[goal, :plies] = self.logs[origin, :plies]

    def select(self, slots: ArrayLike | None = None, *, encoding: str | None = None) -> Self:
        """A new batch with copies of some of the games, in another encoding if one is named."""
        chosen = self.indices(slots)
        part = copy.copy(self)
        part.states = self.states.take(chosen)
        part.logs = self.logs.take(chosen, axis=0)
        if encoding is not None:
            part.encoding = self._start.get_encoding(encoding)
        return part

    def actions_for(self, moves: ArrayLike) -> Int64s:
        """The actions of this batch's encoding that make `moves`, or their next part."""
        actions = self.encode_actions(self.encoding.form, self.move_codes(moves))
        return actions.reshape(len(self), *self.encoding.action_shape)

    def indices(self, slots: ArrayLike | None) -> Int64s:
        every = np.arange(len(self), dtype=np.int64)
        if slots is None:
            return every
        try:
            return np.atleast_1d(every[np.asarray(slots)]) if np.size(slots) else every[:0]
        except IndexError as error:
            raise UsageError(f"no such slots in a batch of {len(self)}: {error}") from None

    def decode_actions(self, form: int, rows: Int64s) -> tuple[Int64s, Int64s]:
        """Each action's verdict and move code. A partial move is kept in the state."""
        verdicts, codes = np.empty((2, len(self)), np.int64)
        self._start.kernels.decode_all(self.states, form, rows, verdicts, codes)
        return verdicts, codes

    def encode_actions(self, form: int, codes: Int64s) -> Int64s:
        view = self.encoding if form == self.encoding.form else self._start.get_encoding("move")
        rows = np.zeros((len(self), view.width), np.int64)
        self._start.kernels.encode_all(self.states, form, codes, rows)
        return rows

    def moves_from_codes(self, codes: Int64s) -> Int64s:
        """Move codes as `Game.play` takes them."""
        shape = self._start.get_encoding("move").action_shape
        return self.encode_actions(AS_PLAYED, codes).reshape(len(self), *shape)

    def move_codes(self, moves: ArrayLike) -> Int64s:
        rows = self._start.get_encoding("move").rows(moves, len(self), "move")
        return self.require_legal(AS_PLAYED, rows, ~self.over)

    def require_legal(self, form: int, rows: Int64s, among: Bools) -> Int64s:
        verdicts, codes = self.decode_actions(form, rows)
        for slot in np.flatnonzero(among & (verdicts == FORBIDDEN)).tolist():
            where = f"game {slot}: " if len(self) > 1 else ""
            raise UsageError(where + self[slot]._why_illegal(int(codes[slot])))
        return codes

    def play_codes(self, slots: Int64s, codes: Int64s) -> None:
        """Unchecked: the games must be in play and the moves legal."""
        self._start.kernels.advance_all(self.states, self.logs, slots, codes)
