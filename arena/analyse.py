"""Choosing recorded games, and having the judge go through them."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from quintaquark.arena.mistakes import AnalysisResult, GameAnalysis
from quintaquark.baselines.judge import Judge
from quintaquark.baselines.specs import Spec
from quintaquark.common.errors import UsageError, whole_number
from quintaquark.common.files import PathLike
from quintaquark.common.threads import share_out
from quintaquark.games import Game
from quintaquark.games.records import Record
from quintaquark.games.records.selection import find_player, select_games


def analyse(
    games: PathLike | Record | Game | Iterable[Record | Game],
    judge: Spec = "champion",
    *,
    lost_by: str | None = None,
    index: int | None = None,
    sample: int | None = None,
    seed: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> AnalysisResult:
    """Find the mistakes in recorded games.

    Args:
        games: A file of records or PGN, a tournament's folder, or one or several records or games.
        judge: Any player that has values.
        lost_by: Only the games that this player lost.
        index: Only this game, counted from 0 among all the games.
        sample: Only so many of those games, drawn at random.
        seed: Decides the sample. By default 0.
        progress: Called with the games done and their total.

    Returns:
        A `GameAnalysis` for each game, in a sequence that prints as a summary.

    Raises:
        UsageError: If the judge has no values or cannot play one of the games, or if the player
            or the index is not among them.
    """
    if sample is None and seed is not None:
        raise UsageError("the seed draws a sample: give its size too, as with --games 20")
    chosen = _select(games, lost_by, index)
    records = chosen if sample is None else _sample(chosen, sample, seed or 0)
    # A judge that cannot play one of the boards is refused before any work is done.
    boards = {(one.game, one.options.get("size")): one for one in records.values()}
    judges = {one.game: Judge(judge, one.replay()) for one in boards.values()}
    found: dict[int, GameAnalysis] = {}
    lock, stopped, report = threading.Lock(), threading.Event(), progress or (lambda *_: None)

    def check(*_: int) -> None:
        if stopped.is_set():
            raise KeyboardInterrupt

    def serve(indices: Iterator[int]) -> None:
        for number in indices:
            record = records[number]
            analysis = judges[record.game].analyse(record, progress=check)
            with lock:
                side = int(record.winner == 0) if lost_by else None
                found[number] = GameAnalysis(number, record, analysis, side)
                report(len(found), len(records))

    report(0, len(records))
    # Our searches serve several threads at once. A user's own player may not bear that.
    threaded = all(getattr(one.player, "in_kernels", False) for one in judges.values())
    try:
        share_out(list(records), serve, len(records) if threaded else 1)
    finally:
        stopped.set()
    return AnalysisResult(tuple(found[number] for number in records), lost_by, len(chosen))


def _sample(records: dict[int, Record], size: int, seed: int) -> dict[int, Record]:
    """A larger sample with the same seed holds the smaller one."""
    order = np.random.default_rng(whole_number("seed", seed, 0)).permutation(list(records))
    drawn = order[: whole_number("the number of games", size, 1)].tolist()
    return {number: records[number] for number in sorted(drawn)}


def _select(games: Any, lost_by: str | None, index: int | None) -> dict[int, Record]:
    """The chosen records by their index."""
    if index is not None:
        index = whole_number("the index", index, 0)
    records, origin = {}, "the list of games"
    if isinstance(games, str | os.PathLike):
        origin = str(games)
        for number, record, _ in select_games(games, lost_by):
            records[number] = record
            if number == index:
                break
    else:
        several = isinstance(games, Iterable) and not isinstance(games, Record)
        for number, one in enumerate(games if several else [games]):
            if not isinstance(one, Record | Game):
                raise UsageError(
                    f"analyse takes a file, records or games, not {type(one).__name__}"
                )
            records[number] = Record.of(one) if isinstance(one, Game) else one
        if lost_by is not None:
            names = (name for record in records.values() for name in record.players)
            meant = find_player(lost_by, names, origin)
            records = {number: one for number, one in records.items() if one.loser in meant}
    if index is None:
        return records
    if index not in records:
        kind = f"games that {lost_by} lost" if lost_by else "games"
        known = f"the last is {max(records)}" if records else "there are none"
        raise UsageError(f"{index} is not the index of one of the {kind} in {origin}: {known}")
    return {index: records[index]}
