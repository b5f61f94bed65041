"""Slow work, kept off the drawing thread: reading a file of games, and asking players."""

import copy
import functools
import itertools
import math
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

import numpy as np

from quintaquark.baselines import load_player
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.player import describe
from quintaquark.baselines.registry import Spec
from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike
from quintaquark.games import Game, UsageError
from quintaquark.games.records import Record, read_records
from quintaquark.viewer.replay import RecordedGame, no_such_game, opinion_of, value_of
from quintaquark.viewer.scene import Opinion, Overlay

Result = TypeVar("Result")

_PARTING_SECONDS = 1


class Worker:
    """Runs jobs in order, so that a player is never asked twice at once.

    An executor would keep the program alive for as long as a player thinks.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]
        self._jobs = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._jobs.put((future, job))
        return future

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join(_PARTING_SECONDS)

    def _serve(self) -> None:
        for future, job in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as error:  # a user's player may even call sys.exit
                    future.set_exception(error)


def _pending(future: Future[Any] | None) -> bool:
    return future is not None and not future.done()


def _error(future: Future[Any] | None) -> BaseException | None:
    return future.exception() if future and future.done() else None


class PositionQuery(Generic[Result]):
    """A question about the position on show. Asking about another withdraws it."""

    def __init__(self, worker: Worker, ask: Callable[[Game], Result]) -> None:
        self._worker, self._ask = worker, ask
        self._game: Game | None = None
        self.future: Future[Result] | None = None

    def of(self, game: Game) -> Result | None:
        """The answer, or None until it has come."""
        if self.future is None or game is not self._game:
            if self.future:
                self.future.cancel()
            job = functools.partial(self._ask, game.copy())
            self._game, self.future = game, self._worker.submit(job)
        return None if _pending(self.future) or _error(self.future) else self.future.result()


class Library:
    """The games of a file, read in a thread so that a large one opens at once."""

    def __init__(self, path: PathLike, index: int = 0) -> None:
        """The games up to `index` are there on return."""
        rest = iter(read_records(path))
        self.records = list(itertools.islice(rest, whole_number("the index", index, 0) + 1))
        if len(self.records) <= index:
            raise no_such_game(path, index, len(self.records))
        #: Why the file could not be read to its end.
        self.damage: str | None = None
        self.reader = threading.Thread(target=self._read, args=(rest,), daemon=True)
        self.reader.start()

    def _read(self, rest: Iterator[Record]) -> None:
        try:
            for record in rest:
                self.records.append(record)
        except UsageError as error:
            self.damage = str(error)


class Adviser:
    """A player's opinion of the position on show, and its values over the whole game."""

    def __init__(self, spec: Spec, game: Game, worker: Worker) -> None:
        self._spec, self._worker = spec, worker
        #: By game, since a file may hold both.
        self._players = {game.name: Entrant(spec, game)}
        self.name = self._players[game.name].name
        self._values = np.zeros(0)
        self._opinion = PositionQuery(worker, self._ask)
        self._sweep: Future[None] | None = None

    def player_for(self, game: Game) -> Entrant:
        if game.name not in self._players:
            self._players[game.name] = Entrant(self._spec, game)
        load_player(self._players[game.name].player, game)  # refuses another board size
        return self._players[game.name]

    def _ask(self, game: Game) -> Opinion | None:
        return opinion_of(self.player_for(game), game)

    def study(self, replay: RecordedGame) -> None:
        replay = copy.copy(replay)  # with a cursor of its own
        values = self._values = np.full(replay.plies + 1, np.nan)

        # One job a position, so that the position on show never waits for long.
        def assess(ply: int) -> None:
            if values is self._values:
                values[ply] = value_of(self._ask(replay.scene(ply).game))
                if ply < replay.plies and not math.isnan(values[ply]):
                    self._sweep = self._worker.submit(functools.partial(assess, ply + 1))

        self._sweep = self._worker.submit(functools.partial(assess, 0))

    def stop(self) -> None:
        self._values = self._values.copy()

    def overlay(self, game: Game) -> Overlay:
        return Overlay(self.name, self._opinion.of(game), self._values)

    @property
    def busy(self) -> bool:
        return _pending(self._sweep) or _pending(self._opinion.future)

    @property
    def failure(self) -> str | None:
        error = _error(self._opinion.future) or _error(self._sweep)
        return f"No overlay: {describe(error)}" if error else None
