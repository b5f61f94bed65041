"""The mistakes in recorded games, and what kind of them costs each player most."""

import json
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

from quintaquark.arena.formats import Tabular, TextTable, percent
from quintaquark.arena.results import short_name
from quintaquark.baselines.judge import FACING_NAMES, PHASES, Analysis, Judge, Mistake
from quintaquark.baselines.search import SearchingPlayer
from quintaquark.baselines.specs import Spec
from quintaquark.common.errors import UsageError, one_of, whole_number
from quintaquark.common.files import PathLike
from quintaquark.common.threads import share_out
from quintaquark.games import GAMES, Game, make_game
from quintaquark.games.html import GameView
from quintaquark.games.records import Record
from quintaquark.games.records.record import UNKNOWN_PLAYERS
from quintaquark.games.records.selection import find_player, select_games

#: Up to so many games, the tables list every mistake. Beyond it they give the deciding ones.
_GAMES_IN_FULL = 3
_MOST_ROWS, _MOST_PLAYERS = 20, 8
_SCALE = "Values run from -1 (lost) to 1 (won), so a move can lose up to 2."


@dataclass(frozen=True, repr=False)
class GameAnalysis(Tabular):
    """One judged game. It prints as a table of its mistakes, and a notebook shows it on a board.

    Attributes:
        index: The game's place in its file, from 0.
        record: The game.
        analysis: The judge's values and mistakes.
    """

    index: int
    record: Record
    analysis: Analysis

    @property
    def mistakes(self) -> tuple[Mistake, ...]:
        """The mistakes of both sides, worst first."""
        return self.analysis.mistakes

    @property
    def deciding(self) -> Mistake | None:
        """The loser's mistake that the game turned on, if there is one."""
        return self.analysis.deciding

    def to_dict(self) -> dict[str, Any]:
        """The game's entry in the output of `analyse --json`.

        Returns:
            Plain values that `json.dumps` takes.
        """

        def plain(mistake: Mistake) -> dict[str, Any]:
            return mistake._asdict() | {"piece": mistake.piece and mistake.piece._asdict()}

        fields = {"game", "players", "winner", "ending", "opening_plies"}
        return {
            "index": self.index,
            **self.record.model_dump(include=fields),
            **self.analysis._asdict(),
            "mistakes": list(map(plain, self.mistakes)),
            "deciding": self.deciding and plain(self.deciding),
        }

    def tables(self) -> list[TextTable]:
        """The game as text.

        Returns:
            One table, with a row for each mistake.
        """
        rows = [
            [self._move_name(one) + " *" * (one == self.deciding), *self._cells(one)]
            for one in self.mistakes
        ]
        lost = ", ".join(
            f"{name} {value:.2f}"
            for name, value in zip(self._sides, self.analysis.value_lost, strict=True)
        )
        notes = [f"Value lost in all: {lost}. The judge is {self.analysis.judge}."]
        if self.deciding:
            notes.insert(0, "* The deciding move.")
        elif self.record.winner is not None:
            notes.insert(0, f"No move decided it: {self._undecided()}.")
        return [TextTable(self._title, ["Mistake", *self._header], rows, notes)]

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return GameView(self.record, self.analysis, title=f"Game {self.index}")._repr_html_()

    @property
    def _sides(self) -> tuple[str, str]:
        return GAMES[self.record.game].side_names

    @property
    def _title(self) -> str:
        first, second = (
            side if name in UNKNOWN_PLAYERS else f"{short_name(name)} ({side})"
            for name, side in zip(self.record.players, self._sides, strict=True)
        )
        winner = self.record.winner
        result = "no winner" if winner is None else f"{self._sides[winner]} won"
        return f"Game {self.index}: {first} against {second}, {result}"

    @property
    def _by_piece(self) -> bool:
        """Whether a move turns many pieces. It is then too long to print, so one piece is named."""
        return len(make_game(self.record.game).get_encoding("move").action_shape) > 0

    @property
    def _header(self) -> list[str]:
        advice = ["Piece", "Faced", "Better"] if self._by_piece else ["Played", "Better", "Then"]
        return ["Loss", "Kind", *advice]

    def _move_name(self, mistake: Mistake) -> str:
        number = f"Turn {mistake.ply // 2 + 1}" if self._by_piece else f"Move {mistake.ply + 1}"
        return f"{number}, {self._sides[mistake.side]}"

    def _cells(self, mistake: Mistake) -> list[str]:
        advice = [mistake.played, mistake.best, " ".join(mistake.line[1:])]
        if piece := mistake.piece:
            facings = FACING_NAMES[piece.played], FACING_NAMES[piece.best]
            advice = [f"{piece.strength} on {piece.square}", *facings]
        return [f"{mistake.loss:.3f}", mistake.kind, *advice]

    def _undecided(self) -> str:
        if self.record.ending == "illegal":
            return "the loser forfeited"
        return "the judge knows no clearly better move for the loser"


@dataclass(frozen=True)
class Cost:
    """What one player's mistakes of one kind, or in one phase, add up to.

    Attributes:
        mistakes: How many there were.
        loss: The value that they lost.
        deciding: How many of them decided a game.
    """

    mistakes: int
    loss: float
    deciding: int


@dataclass(frozen=True, repr=False)
class AnalysisResult(Tabular, Sequence[GameAnalysis]):
    """A sequence of judged games. It prints as a summary, which a notebook displays too.

    Attributes:
        games: In the order of their file.
        lost_by: The player whose losses they are, if they were chosen so.
    """

    games: tuple[GameAnalysis, ...]
    lost_by: str | None = None

    @overload
    def __getitem__(self, index: int) -> GameAnalysis: ...

    @overload
    def __getitem__(self, index: slice) -> "AnalysisResult": ...

    def __getitem__(self, index: int | slice) -> "GameAnalysis | AnalysisResult":
        if isinstance(index, slice):
            return AnalysisResult(self.games[index], self.lost_by)
        return self.games[index]

    def __len__(self) -> int:
        return len(self.games)

    def __repr__(self) -> str:
        return str(self)

    def to_json(self) -> str:
        """The result as `--json` prints it.

        Returns:
            A JSON list, with a line for each game.
        """
        return "[" + ",".join(f"\n  {json.dumps(game.to_dict())}" for game in self) + "\n]\n"

    def costs(self, player: str, by: str = "kind") -> dict[str, Cost]:
        """Sum up one player's mistakes.

        Args:
            player: Its name, as `lost_by` takes it.
            by: "kind" or "phase".

        Returns:
            The cost of each kind or phase that has any, the greatest first.
        """
        one_of("by", by, ("kind", "phase"))
        names = find_player(player, (n for game in self for n in game.record.players), "the result")
        return _costs([seat for seat in self._seats() if _player_at(*seat) in names], by)

    def tables(self) -> list[TextTable]:
        """The result as text.

        Returns:
            Every mistake of a few games. For more, their deciding moves and a summary by player.
        """
        if not self.games:
            reason = f"{self.lost_by} lost none of the games." if self.lost_by else "No games."
            return [TextTable(reason, [""], [])]
        if len(self) <= _GAMES_IN_FULL:
            tables = [table for game in self for table in game.tables()]
        else:
            tables = [*self._deciding_tables(), *self._player_tables()]
        return [*tables[:-1], tables[-1]._replace(notes=[*tables[-1].notes, _SCALE])]

    def _seats(self) -> list["_Seat"]:
        return [(game, side) for game in self for side in (0, 1)]

    def _deciding_tables(self) -> Iterator[TextTable]:
        for name in dict.fromkeys(game.record.game for game in self):
            games = [game for game in self if game.record.game == name]
            decided = [(game, game.deciding) for game in games if game.deciding]
            rows = [
                [f"{game.index}: {game._move_name(mistake)}", *game._cells(mistake)]
                for game, mistake in decided[:_MOST_ROWS]
            ]
            lost = [game for game in games if game.record.winner is not None]
            reasons = Counter(game._undecided() for game in lost if not game.deciding)
            notes = [f"In {count} of the games {reason}." for reason, count in reasons.items()]
            if len(decided) > _MOST_ROWS:
                notes.append(f"These are the first {_MOST_ROWS} of {len(decided):,}.")
            notes.append("--index N lists every mistake of one game, and --json those of all.")
            title = f"The deciding moves of {len(games):,} games, by {games[0].analysis.judge}"
            yield TextTable(title, ["Game", *games[0]._header], rows, notes)

    def _player_tables(self) -> Iterator[TextTable]:
        by_player: defaultdict[str, list[_Seat]] = defaultdict(list)
        for game, side in self._seats():
            if not self.lost_by or side != game.record.winner:
                by_player[_player_at(game, side)].append((game, side))
        busiest = sorted(by_player, key=lambda name: -len(by_player[name]))[:_MOST_PLAYERS]
        for name in busiest:
            seats = by_player[name]
            kinds, phases = _costs(seats, "kind"), _costs(seats, "phase")
            total = sum(cost.loss for cost in kinds.values())
            costs = kinds | {
                f"in the {phase}": phases[phase] for phase in PHASES if phase in phases
            }
            rows = [
                [
                    label,
                    str(one.mistakes),
                    f"{one.loss:.2f}",
                    percent(one.loss / total),
                    str(one.deciding),
                ]
                for label, one in costs.items()
            ]
            lost = sum(game.analysis.value_lost[side] for game, side in seats) / len(seats)
            notes = [f"Over all its moves it lost {lost:.2f} a game."]
            if kinds:
                notes.insert(0, f"Costliest: {next(iter(kinds))}, and the {next(iter(phases))}.")
            if name == busiest[-1] and len(by_player) > len(busiest):
                notes.append(
                    f"{len(by_player) - len(busiest):,} players with fewer games are left out."
                )
            title = f"Mistakes of {short_name(name)} in {len(seats):,} games"
            header = ["Kind, then phase", "Mistakes", "Value lost", "Share", "Deciding"]
            yield TextTable(title, header, rows, notes)


#: A game and one of its sides.
_Seat = tuple[GameAnalysis, int]


def _player_at(game: GameAnalysis, side: int) -> str:
    name = game.record.players[side]
    return game._sides[side] if name in UNKNOWN_PLAYERS else name


def _costs(seats: list[_Seat], by: str) -> dict[str, Cost]:
    groups: defaultdict[str, list[tuple[float, bool]]] = defaultdict(list)
    for game, side in seats:
        for mistake in game.mistakes:
            if mistake.side == side:
                groups[getattr(mistake, by)].append((mistake.loss, mistake == game.deciding))
    costs = {
        name: Cost(len(group), sum(loss for loss, _ in group), sum(flag for _, flag in group))
        for name, group in groups.items()
    }
    return dict(sorted(costs.items(), key=lambda item: -item[1].loss))


def analyse(
    games: PathLike | Record | Game | Iterable[Record | Game],
    judge: Spec = "champion",
    *,
    lost_by: str | None = None,
    index: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> AnalysisResult:
    """Find the mistakes in recorded games.

    Args:
        games: A file of records or PGN, or else one or several records or games.
        judge: Any player that has values.
        lost_by: Only the games that this player lost.
        index: Only this game, counted from 0 among all the games.
        progress: Called with the games done and their total.

    Returns:
        A `GameAnalysis` for each game, in a sequence that prints as a summary.

    Raises:
        UsageError: If the judge has no values or cannot play one of the games, or if the player
            or the index is not among them.
    """
    records = _select(games, lost_by, index)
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
                found[number] = GameAnalysis(number, record, analysis)
                report(len(found), len(records))

    report(0, len(records))
    # Our searches serve several threads at once. A user's own player may not bear that.
    threaded = all(isinstance(one.player, SearchingPlayer) for one in judges.values())
    try:
        share_out(list(records), serve, len(records) if threaded else 1)
    finally:
        stopped.set()
    return AnalysisResult(tuple(found[number] for number in records), lost_by)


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
