"""Many games of one kind, stepped together one ply at a time."""

from collections.abc import Sequence
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quintaquark.common.errors import UsageError, whole_number
from quintaquark.common.rng import as_seed, counter_hashes
from quintaquark.games.encoding import Observation
from quintaquark.games.game import Game, GameArrays
from quintaquark.games.rules import AS_PLAYED, FORBIDDEN, NOBODY, PLAYING, Bools, Int8s, Int64s

#: An index, several, a slice or a mask. None is every slot.
Slots = ArrayLike | slice | None


class Batch(GameArrays, Sequence[Game]):
    """Copies of a game, for self-play and search. No opponent is built in.

    Each game has a *slot*, its index. `batch[i]` is a live view of one game, and `batch[i] = game`
    loads a copy of any position. With several indices, a slice or a mask, `batch[slots]` is
    `select(slots)`, and `batch[slots] = other` loads copies of another batch's games. A finished
    game ignores its actions until it is reset. Threads may share a batch and its views: their calls
    take turns.

    The low-level interface, for environments, searches and other kernels, is `states`, `logs`,
    `lock` and the methods marked so. They work on move *codes*, which hold a move in one int64,
    and on actions as `encoding.rows` returns them, which they do not check again.

    Args:
        game: The position at which every game begins, and to which `reset` returns.
        size: The number of games.
        encoding: How `observe` and `step` speak: in Quark "rotate" (the default), "face", "grid"
            or "sequential".
    """

    def __init__(self, game: Game, size: int, *, encoding: str | None = None) -> None:
        if not isinstance(game, Game):
            raise UsageError(f"a batch is made from a game such as Quinta(), not {game!r}")
        size = whole_number("the number of games", size, 1)
        self._start = start = game.copy()
        self.encoding = start.get_encoding(encoding)
        self._own(start.states.repeat(size), np.zeros((size, start.max_plies), start.logs.dtype))
        self.logs[:, : start.plies] = start.logs[0, : start.plies]

    def __len__(self) -> int:
        return len(self.states)

    @overload
    def __getitem__(self, slots: int) -> Game: ...

    @overload
    def __getitem__(self, slots: slice | Sequence[int] | NDArray[Any]) -> Self: ...

    def __getitem__(self, slots: Any) -> Game | Self:
        if isinstance(slots, slice) or np.ndim(slots):
            return self.select(slots)
        index = range(len(self))[slots]
        view, rows = object.__new__(type(self._start)), slice(index, index + 1)
        view.states, view.logs, view.lock = self.states[rows], self.logs[rows], self.lock
        return view

    def __setitem__(self, slots: Slots, games: "Game | Batch") -> None:
        goal = self.indices(slots)
        if not isinstance(games, Batch):
            sources: Sequence[GameArrays] = [self.adapt(games)]
        elif games._start is self._start or games._start.options == self._start.options:
            sources = [games.select()]
        else:
            sources = [self.adapt(game) for game in games]
        if (count := sum(len(one.states) for one in sources)) not in (1, len(goal)):
            raise UsageError(f"cannot copy {count} games to {len(goal)} slots")
        with self.lock:
            for rows, source in zip(np.split(goal, len(sources) or 1), sources, strict=False):
                self._write(rows, source)

    def _write(self, slots: Int64s, source: GameArrays) -> None:
        plies = source.states["plies"].max(initial=0)
        # As bytes, since NumPy would copy a record field by field.
        whole = f"V{self.states.itemsize}"
        self.states.view(whole)[slots] = source.states.view(whole)
        self.logs[slots, :plies] = source.logs[:, :plies]

    @property
    def movers(self) -> Int64s:
        """Each game's side to move."""
        return self._column("mover")

    @property
    def plies(self) -> Int64s:
        """The number of moves made in each game."""
        return self._column("plies")

    @property
    def over(self) -> Bools:
        """Whether each game has ended."""
        over: Bools = self.states["ending"] != PLAYING
        return over

    @property
    def winners(self) -> Int64s:
        """Each game's winner: 0, 1, or -1 where nobody has won."""
        return self._column("winner")

    def _column(self, field: str) -> Int64s:
        column: Int64s = self.states[field].astype(np.int64)
        return column

    def reset(
        self,
        slots: Slots = None,
        *,
        opening_plies: int = 0,
        seed: Any = None,
        held_out: bool = False,
    ) -> None:
        """Restart games. If the batch's game has a `random_start`, each is dealt its own.

        Args:
            slots: Which games, as indices or a mask. By default all.
            opening_plies: How many random moves to make, beside any that are forced.
            seed: One integer, or one for each restarted game. None takes a fresh one.
            held_out: Deal the random starts that are kept for matches, not those for training.
        """
        plies = whole_number("opening_plies", opening_plies, 0, self.max_plies)
        chosen = self.indices(slots)
        if np.ndim(seed) == 0:
            seeds = counter_hashes(as_seed(seed), chosen)
        else:
            seeds = np.array([as_seed(one) for one in seed], np.int64)
            if len(seeds) != len(chosen):
                raise UsageError(f"expected {len(chosen)} seeds, one a game, got {len(seeds)}")
        start = self._start
        with self.lock:
            self.logs[chosen, : start.plies] = start.logs[0, : start.plies]
            start.kernels.open_all(
                self.states, self.logs, start.states, chosen, seeds, plies, bool(held_out)
            )
            if plies and self.over[chosen].any():
                raise UsageError(f"opening_plies={plies} ends the game by itself: use fewer")

    def observe(self) -> tuple[Observation, Int8s]:
        """Show each game from its mover's side.

        Returns:
            The observations and the action masks, as new arrays with a row for each game.
        """
        arrays = self.encoding.allocate(len(self))
        with self.lock:
            self._start.kernels.observe_all(self.states, self.encoding.id, self.movers, arrays)
        return self.encoding.observation(arrays), arrays[-1]

    def step(self, actions: ArrayLike, slots: Slots = None) -> tuple[NDArray[np.float32], Bools]:
        """Take an action in every game, or in some. An illegal action loses its game.

        Args:
            actions: One for each of those games, in the batch's encoding.
            slots: Which games, as indices or a mask. By default all.

        Returns:
            For each of them, the reward of the side that acted (1 for a win, -1 for a loss), and
            whether it is over.
        """
        if slots is None:
            return self.apply_actions(self.encoding.id, self.encoding.rows(actions, len(self)))
        chosen = self.indices(slots)
        if len(np.unique(chosen)) < len(chosen):
            raise UsageError("a slot is given twice, and one call steps each game once")
        if not len(chosen) and not np.size(actions):
            return np.zeros(0, np.float32), np.zeros(0, np.bool_)
        with self.lock:
            part = self.select(chosen)
            results = part.step(actions)
            self._write(chosen, part)
        return results

    def play(self, moves: ArrayLike) -> tuple[NDArray[np.float32], Bools]:
        """Make a move in every game. An illegal move loses its game.

        Args:
            moves: One for each game, as `Game.play` takes them and players return them.

        Returns:
            The same as `step`.
        """
        return self.apply_actions(AS_PLAYED, self._move_rows(moves))

    def actions_for(self, moves: ArrayLike) -> Int64s:
        """Translate moves into the batch's encoding.

        Args:
            moves: A legal move for each game, as `Game.play` takes them.

        Returns:
            The actions that make them, or in the "sequential" encoding their next part.
        """
        with self.lock:
            actions = self.encode_actions(self.encoding.id, self.move_codes(moves))
        return actions.reshape(len(self), *self.encoding.action_shape)

    def copy_games(self, sources: ArrayLike, targets: ArrayLike) -> None:
        """Copy games to other slots, with their history.

        Args:
            sources: One slot, or as many as there are targets.
            targets: The slots to overwrite.
        """
        with self.lock:
            self[targets] = self.select(sources)

    def select(self, slots: Slots = None, *, encoding: str | None = None) -> Self:
        """Copy some of the games into a new batch.

        Args:
            slots: Which games, as indices or a mask. By default all.
            encoding: The new batch's encoding. By default this one's.

        Returns:
            An independent batch.
        """
        chosen, part = self.indices(slots), object.__new__(type(self))
        vars(part).update(vars(self))
        if encoding is not None:
            part.encoding = self._start.get_encoding(encoding)
        with self.lock:
            return part._own(self.states.take(chosen), self.logs.take(chosen, axis=0))

    # The low-level interface.

    def adapt(self, game: Game) -> Game:
        """Low level: make a game fit a slot of this batch.

        Args:
            game: Any position of the same kind of game.

        Returns:
            A copy that obeys this batch's options as well as its own.
        """
        if not isinstance(game, Game) or game.name != self._start.name:
            raise UsageError(f"expected a {type(self._start).__name__} game, not {game!r}")
        return game.under_rules_of(self._start)

    def indices(self, slots: Slots) -> Int64s:
        """Low level: check a choice of slots.

        Args:
            slots: An index, several, a mask, or None for all.

        Returns:
            The indices, none of them negative.
        """
        if slots is None or isinstance(slots, slice):
            return np.arange(*(slots or slice(None)).indices(len(self)), dtype=np.int64)
        chosen, count = np.ravel(slots), len(self)
        if chosen.dtype == bool and np.shape(slots) == (count,):
            return np.flatnonzero(chosen).astype(np.int64)
        if not chosen.size:
            return np.zeros(0, np.int64)
        if chosen.dtype.kind not in "iu" or chosen.min() < -count or chosen.max() >= count:
            raise UsageError(
                f"no such slots in a batch of {count}: give indices below that, "
                f"or a mask of that length, not {slots!r:.60}"
            )
        return chosen.astype(np.int64) % count

    def apply_actions(self, encoding_id: int, rows: Int64s) -> tuple[NDArray[np.float32], Bools]:
        """Low level: `step`, in any encoding.

        Args:
            encoding_id: The `id` of the encoding.
            rows: An action for each game.

        Returns:
            The same as `step`.
        """
        with self.lock:
            movers, was_over = self.movers, self.over
            self._start.kernels.act_all(self.states, self.logs, encoding_id, rows)
            winners, over = self.winners, self.over
        decided = ~was_over & (winners != NOBODY)
        return np.where(decided, np.where(winners == movers, 1, -1), 0).astype(np.float32), over

    def decode_actions(self, encoding_id: int, rows: Int64s) -> tuple[Int64s, Int64s]:
        """Low level: read actions as moves. Only a part of a move is kept in its game's state.

        Args:
            encoding_id: The `id` of the encoding.
            rows: An action for each game.

        Returns:
            Each action's verdict (`COMPLETE`, `PARTIAL` or `FORBIDDEN`), and its move's code.
        """
        verdicts, codes = np.empty((2, len(self)), np.int64)
        with self.lock:
            self._start.kernels.decode_all(self.states, encoding_id, rows, verdicts, codes)
        return verdicts, codes

    def require_legal(self, encoding_id: int, rows: Int64s, among: Bools) -> Int64s:
        """Low level: `decode_actions`, raising `UsageError` for an illegal action.

        Args:
            encoding_id: The `id` of the encoding.
            rows: An action for each game.
            among: The games whose actions count.

        Returns:
            The moves' codes.
        """
        verdicts, codes = self.decode_actions(encoding_id, rows)
        for slot in np.flatnonzero(among & (verdicts == FORBIDDEN)).tolist():
            where = f"game {slot}: " if len(self) > 1 else ""
            raise UsageError(where + self[slot]._why_illegal(int(codes[slot])))
        return codes

    def encode_actions(self, encoding_id: int, codes: Int64s) -> Int64s:
        """Low level: the inverse of `decode_actions`.

        Args:
            encoding_id: The `id` of the batch's encoding, or `AS_PLAYED`.
            codes: A move's code for each game.

        Returns:
            A flat row for each game.
        """
        view = (
            self.encoding if encoding_id == self.encoding.id else self._start.get_encoding("move")
        )
        rows = np.zeros((len(self), view.width), np.int64)
        with self.lock:
            self._start.kernels.encode_all(self.states, view.id, _one_each(codes, len(self)), rows)
        return rows

    def move_codes(self, moves: ArrayLike) -> Int64s:
        """Low level: check moves, raising `UsageError` for an illegal one.

        Args:
            moves: One for each game, as `Game.play` takes them.

        Returns:
            Their codes.
        """
        return self.require_legal(AS_PLAYED, self._move_rows(moves), ~self.over)

    def moves_from_codes(self, codes: Int64s) -> Int64s:
        """Low level: the inverse of `move_codes`.

        Args:
            codes: A move's code for each game.

        Returns:
            The moves, as `Game.play` takes them.
        """
        shape = self._start.get_encoding("move").action_shape
        return self.encode_actions(AS_PLAYED, codes).reshape(len(self), *shape)

    def play_codes(self, slots: Int64s, codes: Int64s) -> None:
        """Low level: make moves in some of the games.

        Args:
            slots: The games, as `indices` returns them.
            codes: A move's code for each of them.

        Raises:
            UsageError: At the first game that is over or whose move is illegal.
        """
        codes = _one_each(codes, len(slots))
        with self.lock:
            made = self._start.kernels.advance_all(self.states, self.logs, slots, codes)
        if made < len(slots):
            raise UsageError(f"{codes[made]} is not the code of a legal move in game {slots[made]}")

    def _move_rows(self, moves: ArrayLike) -> Int64s:
        return self._start.get_encoding("move").rows(moves, len(self), "move")


def _one_each(codes: Int64s, count: int) -> Int64s:
    if np.shape(codes) != (count,):
        raise UsageError(f"expected {count} move codes, one a game, got shape {np.shape(codes)}")
    return np.ascontiguousarray(codes, np.int64)
