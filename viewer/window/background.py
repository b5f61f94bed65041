"""Slow work, kept off the drawing thread: asking players and the judge.

A worker is an executor with one thread, so that a player is never asked twice at once.
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, wait
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from numba.core import event

from quintaquark.baselines.entrant import Answer, Entrant
from quintaquark.baselines.faults import describe
from quintaquark.baselines.judge import Analysis, Judge
from quintaquark.baselines.specs import Spec
from quintaquark.games import Game
from quintaquark.viewer.replay import DEFAULT_JUDGE, RecordedGame, opinion_of, value_of
from quintaquark.viewer.scene import Overlay

Result = TypeVar("Result")

COMPILING = "compiling for this machine, which happens once and can take a minute"
#: A quick answer is waited for this long, so that it is drawn with its position.
_GLANCE_SECONDS = 0.03
#: Seconds. A shorter pause between two kernels is not the end of compiling.
_BETWEEN_KERNELS = 0.3


class _CompilerListener(event.Listener):  # type: ignore[misc]
    """Hears when Numba compiles a kernel that it did not find in the cache."""

    def __init__(self) -> None:
        self.depth, self.last_heard = 0, -math.inf

    def on_start(self, _: event.Event) -> None:
        self.depth += 1

    def on_end(self, _: event.Event) -> None:
        self.depth, self.last_heard = self.depth - 1, time.monotonic()


_COMPILER = _CompilerListener()
event.register("numba:compile", _COMPILER)


def is_compiling() -> bool:
    return _COMPILER.depth > 0 or time.monotonic() < _COMPILER.last_heard + _BETWEEN_KERNELS


def _pending(future: Future[Any] | None) -> bool:
    return future is not None and not future.done()


def _error(future: Future[Any] | None) -> BaseException | None:
    return future.exception() if future and future.done() else None


def _per_board(load: Callable[[Game], Result]) -> Callable[[Game], Result]:
    """`load`, called once for each game and board size. One file may hold several."""
    loaded: dict[tuple[str, int], Result] = {}

    def cached(game: Game) -> Result:
        if (key := (game.name, len(game.board))) not in loaded:
            loaded[key] = load(game)
        return loaded[key]

    return cached


class PositionQuery(Generic[Result]):
    """A question about the position on show. Asking about another withdraws it."""

    def __init__(self, worker: Executor, ask: Callable[[Game], Result]) -> None:
        self._worker, self._ask = worker, ask
        self._game: Game | None = None
        self.future: Future[Result] | None = None
        #: Whether an answer was wanted before it had come.
        self.awaited = False

    def of(self, game: Game) -> Result | None:
        """The answer, or None until it has come."""
        if self.future is None or game is not self._game:
            self.withdraw()
            self._game, self.future = game, self._worker.submit(self._ask, game.copy())
            wait([self.future], _GLANCE_SECONDS)
        self.awaited = not self.future.done()
        return None if self.awaited or self.future.exception() else self.future.result()

    def withdraw(self) -> None:
        if self.future:
            self.future.cancel()
        self.future, self.awaited = None, False


class Adviser:
    """A player's opinions of a whole game, and of any other position on show."""

    def __init__(self, spec: Spec, game: Game, worker: Executor) -> None:
        self._worker = worker
        self.player_for = _per_board(partial(Entrant, spec))
        self.name = self.player_for(game).name
        self.query = PositionQuery(worker, self._ask)
        self._values = np.zeros(0)
        self._opinions: dict[int, Answer | None] = {}
        self._sweep: Future[None] | None = None

    def _ask(self, game: Game) -> Answer | None:
        return opinion_of(self.player_for(game), game)

    def study(self, replay: RecordedGame) -> None:
        opinions = self._opinions = {}
        values = self._values = np.full(replay.plies + 1, np.nan)

        # One job a position, so that the position on show never waits for long.
        def assess(ply: int) -> None:
            if opinions is self._opinions:
                opinions[ply] = self._ask(replay.scene(ply).game)
                values[ply] = value_of(opinions[ply])
                if ply < replay.plies:
                    self._sweep = self._worker.submit(assess, ply + 1)

        self._sweep = self._worker.submit(assess, 0)

    def stop(self) -> None:
        self._opinions = {}
        self.query.withdraw()

    def overlay(self, game: Game, recorded: bool) -> Overlay:
        """`recorded` says that the position is one of the studied game's."""
        if recorded and game.plies in self._opinions:
            self.query.withdraw()
            return Overlay(self.name, self._opinions[game.plies], self._values)
        return Overlay(self.name, self.query.of(game), self._values)

    @property
    def busy(self) -> bool:
        return _pending(self._sweep) or self.query.awaited

    @property
    def failure(self) -> str | None:
        error = _error(self.query.future) or _error(self._sweep)
        return f"No overlay: {describe(error)}" if error else None


class Analyst:
    """The judge's analysis of a whole game, and its view of the position on show."""

    def __init__(self, spec: Spec, game: Game, worker: Executor) -> None:
        self._worker, self._judge_for = worker, _per_board(partial(Judge, spec))
        # A judge that the user named is checked before the window opens.
        self.name = DEFAULT_JUDGE if spec == DEFAULT_JUDGE else self._judge_for(game).name
        self.query = PositionQuery(worker, lambda game: self._judge_for(game).view(game))
        #: By the game's index. Those that are finished are kept.
        self._analyses: dict[int, Future[Analysis]] = {}
        self._wanted: Future[Analysis] | None = None
        #: An analysis gives up once this is no longer the object that it began under.
        self._token = object()
        self._share_done = 0.0

    def study(self, index: int, replay: RecordedGame) -> None:
        self.stop()
        known = self._analyses.get(index)
        if known and known.done() and not known.cancelled() and not known.exception():
            self._wanted = known
            return
        token, self._share_done = self._token, 0.0

        def note(done: int, total: int) -> None:
            if token is not self._token:
                raise CancelledError
            self._share_done = done / max(total, 1)

        self._wanted = self._analyses[index] = self._worker.submit(
            lambda: self._judge_for(replay.game).analyse(replay.record, progress=note)
        )

    def stop(self) -> None:
        if self._wanted:
            self._wanted.cancel()
        self._wanted, self._token = None, object()
        self.query.withdraw()

    @property
    def analysis(self) -> Analysis | None:
        wanted = self._wanted
        return wanted.result() if wanted and wanted.done() and not wanted.exception() else None

    @property
    def analysing(self) -> bool:
        return _pending(self._wanted)

    @property
    def status(self) -> str:
        if error := _error(self._wanted) or _error(self.query.future):
            return f"No analysis: {describe(error)}"
        if is_compiling():
            return f"The judge is {COMPILING}."
        return f"Analysing… {self._share_done:.0%}" if self.analysing else "Thinking…"
