"""Many games of one kind, stepped together one ply at a time."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quintaquark.games.chance import as_seed, draws
from quintaquark.games.encoding import Observation
from quintaquark.games.errors import UsageError, whole_number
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
        self._view = game._encoding(encoding)
        self._states = np.repeat(game._states, size)
        self._logs = np.zeros((size, game._logs.shape[1]), game._logs.dtype)
        self._logs[:, : game.plies] = game._logs[0, : game.plies]

    def __len__(self) -> int:
        return len(self._states)

    def __getitem__(self, index: int) -> Game:  # type: ignore[override]
        index = range(len(self))[index]
        return self._start._view(self._states[index : index + 1], self._logs[index : index + 1])

    def __setitem__(self, index: int, game: Game) -> None:
        game = self._fitted(game)
        self._states[index] = game._states[0]
        self._logs[index, : game.plies] = game._logs[0, : game.plies]

    def _fitted(self, game: Game) -> Game:
        if not isinstance(game, Game) or game.name != self._start.name:
            raise UsageError(f"expected a {type(self._start).__name__} game, not {game!r}")
        return game._under_rules_of(self._start)

    @property
    def movers(self) -> Int64s:
        return self._states["mover"].astype(np.int64)

    @property
    def plies(self) -> Int64s:
        return self._states["plies"].astype(np.int64)

    @property
    def over(self) -> Bools:
        over: Bools = self._states["ending"] != PLAYING
        return over

    @property
    def winners(self) -> Int64s:
        """0, 1, or -1 where nobody has won."""
        return self._states["winner"].astype(np.int64)

    def reset(
        self, slots: ArrayLike | None = None, *, opening_plies: int = 0, seed: Any = None
    ) -> None:
        """Restart the games in `slots` (indices or a mask; all by default) with a random opening.

        `seed` is one integer, or one for each restarted game.
        """
        plies = whole_number("opening_plies", opening_plies, 0, self._logs.shape[1])
        chosen = self._slots(slots)
        if np.ndim(seed) == 0:
            seeds = draws(as_seed(seed), chosen)
        else:
            seeds = np.array([as_seed(one) for one in seed], np.int64)
            if len(seeds) != len(chosen):
                raise UsageError(f"expected {len(chosen)} seeds, one a game, got {len(seeds)}")
        start = self._start
        self._logs[chosen, : start.plies] = start._logs[0, : start.plies]
        start._kernels.open_all(self._states, self._logs, start._states, chosen, seeds, plies)
        if plies and self.over[chosen].any():
            raise UsageError(f"opening_plies={plies} ends the game by itself: use fewer")

    def observe(self) -> tuple[Observation, Int8s]:
        """Fresh observations and action masks, each from its mover's side."""
        arrays = self._view.allocate(len(self))
        self._start._kernels.observe_all(self._states, self._view.form, self.movers, arrays)
        return self._view.observation(arrays), arrays[-1]

    def step(self, actions: ArrayLike) -> tuple[NDArray[np.float32], Bools]:
        """Take an action in every game. Returns the reward of the side that acted, and `over`.

        An illegal action loses its game.
        """
        return self._act(self._view.form, self._view.rows(actions, len(self)))

    def play(self, moves: ArrayLike) -> tuple[NDArray[np.float32], Bools]:
        """Like `step`, with moves as `Game.play` takes them and players return them."""
        return self._act(AS_PLAYED, self._start._encoding("move").rows(moves, len(self), "move"))

    def _act(self, form: int, rows: Int64s) -> tuple[NDArray[np.float32], Bools]:
        movers, was_over = self.movers, self.over
        self._start._kernels.act_all(self._states, self._logs, form, rows)
        winners = self.winners
        decided = ~was_over & (winners != NOBODY)
        return np.where(decided, np.where(winners == movers, 1, -1), 0).astype(
            np.float32
        ), self.over

    def copy_games(self, sources: ArrayLike, targets: ArrayLike) -> None:
        """Copy games to other slots, with their history. One source may fill many targets."""
        origin, goal = self._slots(sources), self._slots(targets)
        if len(origin) not in (1, len(goal)):
            raise UsageError(f"cannot copy {len(origin)} games to {len(goal)} slots")
        plies = self._states["plies"][origin].max(initial=0)
        self._states[goal] = self._states[origin]
        self._logs[goal, :plies] = self._logs[origin, :plies]

    def select(self, slots: ArrayLike | None = None, *, encoding: str | None = None) -> Self:
        """A new batch with copies of some of the games, in another encoding if one is named."""
        chosen = self._slots(slots)
        part = copy.copy(self)
        part._states = self._states.take(chosen)
        part._logs = self._logs.take(chosen, axis=0)
        if encoding is not None:
            part._view = self._start._encoding(encoding)
        return part

    def actions_for(self, moves: ArrayLike) -> Int64s:
        """The actions of this batch's encoding that make `moves`, or their next part."""
        actions = self._encode(self._view.form, self._legal_codes(moves))
        return actions.reshape(len(self), *self._view.action_shape)

    def _slots(self, slots: ArrayLike | None) -> Int64s:
        every = np.arange(len(self), dtype=np.int64)
        if slots is None:
            return every
        try:
            return np.atleast_1d(every[np.asarray(slots)]) if np.size(slots) else every[:0]
        except IndexError as error:
            raise UsageError(f"no such slots in a batch of {len(self)}: {error}") from None

    def _decode(self, form: int, rows: Int64s) -> tuple[Int64s, Int64s]:
        """Each action's verdict and move code. A partial move is kept in the state."""
        verdicts, codes = np.empty((2, len(self)), np.int64)
        self._start._kernels.decode_all(self._states, form, rows, verdicts, codes)
        return verdicts, codes

    def _encode(self, form: int, codes: Int64s) -> Int64s:
        view = self._view if form == self._view.form else self._start._encoding("move")
        rows = np.zeros((len(self), view.width), np.int64)
        self._start._kernels.encode_all(self._states, form, codes, rows)
        return rows

    def _moves(self, codes: Int64s) -> Int64s:
        """Move codes as `Game.play` takes them."""
        shape = self._start._encoding("move").action_shape
        return self._encode(AS_PLAYED, codes).reshape(len(self), *shape)

    def _legal_codes(self, moves: ArrayLike) -> Int64s:
        rows = self._start._encoding("move").rows(moves, len(self), "move")
        return self._require_legal(AS_PLAYED, rows, ~self.over)

    def _require_legal(self, form: int, rows: Int64s, among: Bools) -> Int64s:
        verdicts, codes = self._decode(form, rows)
        for slot in np.flatnonzero(among & (verdicts == FORBIDDEN)).tolist():
            where = f"game {slot}: " if len(self) > 1 else ""
            raise UsageError(where + self[slot]._why_illegal(int(codes[slot])))
        return codes

    def _play_codes(self, slots: Int64s, codes: Int64s) -> None:
        """Unchecked: the games must be in play and the moves legal."""
        self._start._kernels.advance_all(self._states, self._logs, slots, codes)
