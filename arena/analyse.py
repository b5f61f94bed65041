"""Having the judge go through recorded games, and the mistakes that cost a player most."""

import itertools
import json
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, overload

import numpy as np

from quintaquark.arena.formats import Tabular, TextTable, percent
from quintaquark.arena.results import short_name
from quintaquark.baselines.judge import KINDS, Analysis, Judge, Mistake
from quintaquark.baselines.judge.common import PHASES
from quintaquark.baselines.specs import Spec
from quintaquark.common.errors import UsageError, one_of, whole_number
from quintaquark.common.files import PathLike
from quintaquark.common.threads import share_out
from quintaquark.games import GAMES, Game
from quintaquark.games.html import GameView
from quintaquark.games.quark.game import FACING_NAMES
from quintaquark.games.records import Record, read_records
from quintaquark.games.records.selection import find_player

#: Up to so many games, the tables list every mistake. Beyond it they give the deciding ones.
_GAMES_IN_FULL = 3
_MOST_ROWS, _MOST_PLAYERS = 20, 8
#: So many of a game's mistakes are put in words, and so many moves of a line are shown.
_MOST_SENTENCES = _MOST_MOVES = 5
_SCALE = "Values run from -1 (lost) to 1 (won), so a move can lose up to 2."
#: A game and one of its sides.
_Seat = tuple["GameAnalysis", int]


@dataclass(frozen=True, repr=False)
class GameAnalysis(Tabular):
    """One judged game. It prints as a table of its mistakes, and a notebook shows it on a board.

    Attributes:
        index: The game's place in its file, from 0.
        record: The game.
        analysis: The judge's values and mistakes.
        side: From whose side the board's graph is drawn, as `GameView` takes it.
    """

    index: int
    record: Record
    analysis: Analysis
    side: int | None = None

    __repr__ = Tabular.__str__

    @property
    def mistakes(self) -> tuple[Mistake, ...]:
        """The mistakes of both sides, worst first."""
        return self.analysis.mistakes

    @property
    def deciding(self) -> Mistake | None:
        """The loser's mistake that the game turned on, if there is one."""
        return self.analysis.deciding

    def to_dict(self) -> dict[str, Any]:
        """Return the game's entry in the output of `analyse --json`, as plain values."""

        def plain(mistake: Mistake) -> dict[str, Any]:
            return mistake._asdict() | {
                "piece": mistake.piece and mistake.piece._asdict(),
                "candidates": [one._asdict() for one in mistake.candidates],
            }

        fields = {"game", "players", "winner", "ending", "opening_plies"}
        return {
            "index": self.index,
            **self.record.model_dump(include=fields),
            **self.analysis._asdict(),
            "mistakes": list(map(plain, self.mistakes)),
            "deciding": self.deciding and plain(self.deciding),
        }

    def tables(self) -> list[TextTable]:
        """Return one table, with a row for each mistake."""
        rows = [self._row(one, after=" *" if one == self.deciding else "") for one in self.mistakes]
        told = sorted(self.mistakes, key=lambda one: one != self.deciding)[:_MOST_SENTENCES]
        notes = [f"{self._move_name(one)}. {one.text}" for one in told]
        if len(told) < len(rows):
            notes.append(f"--json has the words for the other {len(rows) - len(told)} too.")
        if self.deciding:
            notes.insert(0, "* The deciding move.")
        elif self.record.winner is not None:
            notes.insert(0, f"No move decided it: {self._undecided()}.")
        lost = ", ".join(f"{self._sides[k]} {self.analysis.value_lost[k]:.2f}" for k in (0, 1))
        notes.append(f"Value lost in all: {lost}. The judge is {self.analysis.judge}.")
        return [TextTable(self._title, ["Mistake", *self._header], rows, notes + self._legend)]

    def _repr_html_(self) -> str:
        view = GameView(self.record, self.analysis, title=f"Game {self.index}", side=self.side)
        return view._repr_html_()

    @property
    def _sides(self) -> tuple[str, str]:
        return GAMES[self.record.game].side_names

    @property
    def _title(self) -> str:
        first, second = (
            f"{short_name(name)} ({side})" if name else side
            for name, side in zip(self.record.known_players, self._sides, strict=True)
        )
        winner = self.record.winner
        result = "no winner" if winner is None else f"{self._sides[winner]} won"
        return f"Game {self.index}: {first} against {second}, {result}"

    @property
    def _header(self) -> list[str]:
        """A turn of Quark is too long to print, so one piece stands for it."""
        if self.record.game == "quark":
            return ["Loss", "Kind", "Piece", "Faced", "Better", "Its part", "Others", "Victims"]
        return ["Loss", "Kind", "Played", "Refutation", "Better line"]

    @property
    def _legend(self) -> list[str]:
        return [*filter(None, [GAMES[self.record.game].square_legend]), *self.analysis.caveats]

    def _player(self, side: int) -> str:
        return self.record.known_players[side] or self._sides[side]

    def _move_name(self, mistake: Mistake) -> str:
        return f"{GAMES[self.record.game].move_label(mistake.ply)}, {self._sides[mistake.side]}"

    def _row(self, mistake: Mistake, before: str = "", after: str = "") -> list[str]:
        advice = [mistake.played, _shortened(mistake.refutation), _shortened(mistake.line)]
        if piece := mistake.piece:
            advice = [
                f"{piece.strength} on {piece.square}",
                FACING_NAMES[piece.played],
                FACING_NAMES[piece.best],
                f"{mistake.piece_loss:.3f}",
                str(mistake.other_pieces),
                _shortened([str(square) for square in mistake.victims], 2),
            ]
        name = before + self._move_name(mistake) + after
        return [name, f"{mistake.loss:.3f}", mistake.kind, *advice]

    def _undecided(self) -> str:
        if self.record.ending == "illegal":
            return "the loser forfeited"
        if self.analysis.lost_from_opening:
            return "the loser was lost from the opening"
        last = self.analysis.values[-1]
        if not self.record.ending and (last if self.record.winner else -last) >= 0:
            return "the loser was not behind when the game stopped"
        return "the judge knows no clearly better move for the loser"


def _shortened(names: Sequence[str], most: int = _MOST_MOVES) -> str:
    return " ".join([*names[:most], "…"] if len(names) > most else names)


class Cost(NamedTuple):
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
        out_of: The number of games that they were drawn from.
    """

    games: tuple[GameAnalysis, ...]
    lost_by: str | None = None
    out_of: int = 0

    __repr__ = Tabular.__str__

    @overload
    def __getitem__(self, index: int) -> GameAnalysis: ...

    @overload
    def __getitem__(self, index: slice) -> "AnalysisResult": ...

    def __getitem__(self, index: int | slice) -> "GameAnalysis | AnalysisResult":
        if isinstance(index, slice):
            return replace(self, games=self.games[index])
        return self.games[index]

    def __len__(self) -> int:
        return len(self.games)

    def to_json(self) -> str:
        """Return the JSON list that `--json` prints, with a line for each game."""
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
        seats = [
            (one, side) for one in self for side in (0, 1) if one.record.players[side] in names
        ]
        return _costs(seats, by)

    def tables(self) -> list[TextTable]:
        """Return every mistake of a few games. For more, the deciding moves and a summary."""
        if not self.games:
            reason = f"{self.lost_by} lost none of the games." if self.lost_by else "No games."
            return [TextTable(reason, [""], [])]
        if len(self) <= _GAMES_IN_FULL:
            tables = [table for game in self for table in game.tables()]
        else:
            tables = [*deciding_tables(self.games), *self._player_tables()]
        tables[-1] = tables[-1]._replace(notes=[*tables[-1].notes, _SCALE])
        if len(self) < self.out_of:
            among = f"that {self.lost_by} lost" if self.lost_by else "in all"
            sample = f"This is a sample of {len(self):,} of the {self.out_of:,} games {among}."
            tables[0] = tables[0]._replace(notes=[sample, *tables[0].notes])
        return tables

    def _player_tables(self) -> list[TextTable]:
        seats: defaultdict[str, list[_Seat]] = defaultdict(list)
        for game, side in itertools.product(self.games, (0, 1)):
            if not self.lost_by or side != game.record.winner:
                seats[game._player(side)].append((game, side))
        busiest = sorted(seats, key=lambda name: -len(seats[name]))[:_MOST_PLAYERS]
        *tables, last = (_costs_table(name, seats[name]) for name in busiest)
        if others := len(seats) - len(busiest):
            note = f"{others:,} players with fewer games are left out."
            last = last._replace(notes=[*last.notes, note])
        return [*tables, last]


def deciding_tables(judged: Sequence[GameAnalysis]) -> Iterator[TextTable]:
    """The deciding moves, in a table for each kind of game."""
    for name in dict.fromkeys(game.record.game for game in judged):
        games = [game for game in judged if game.record.game == name]
        rows = [game._row(game.deciding, f"{game.index}: ") for game in games if game.deciding]
        lost = [game for game in games if game.record.winner is not None]
        reasons = Counter(game._undecided() for game in lost if not game.deciding)
        notes = [f"In {count} of the games {reason}." for reason, count in reasons.items()]
        if len(rows) > _MOST_ROWS:
            notes.append(f"These are the first {_MOST_ROWS} of {len(rows):,}.")
        notes.append("analyse --index N lists every mistake of one game, and --json of all.")
        first = games[0]
        title = f"The deciding moves of {len(games):,} games, by {first.analysis.judge}"
        yield TextTable(title, ["Game", *first._header], rows[:_MOST_ROWS], notes + first._legend)


def _costs(seats: list[_Seat], by: str) -> dict[str, Cost]:
    costs: dict[str, Cost] = {}
    for game, side in seats:
        for one in (one for one in game.mistakes if one.side == side):
            count, loss, deciding = costs.get(key := getattr(one, by), (0, 0.0, 0))
            costs[key] = Cost(count + 1, loss + one.loss, deciding + (one == game.deciding))
    return dict(sorted(costs.items(), key=lambda item: -item[1].loss))


def _costs_table(player: str, seats: list[_Seat]) -> TextTable:
    kinds, phases = _costs(seats, "kind"), _costs(seats, "phase")
    total = sum(cost.loss for cost in kinds.values())
    costs = kinds | {f"in the {phase}": phases[phase] for phase in PHASES if phase in phases}
    rows = [
        [label, str(count), f"{loss:.2f}", percent(loss / total), str(deciding)]
        for label, (count, loss, deciding) in costs.items()
    ]
    notes, games = [], len(seats)
    if kinds:
        kind, phase = next(iter(kinds)), next(iter(phases))
        meaning = next(filter(None, (KINDS[game.record.game].get(kind) for game, _ in seats)))
        notes += [f"Costliest kind: {kind}. {meaning}", f"Costliest phase: the {phase}."]
    lost = sum(game.analysis.value_lost[side] for game, side in seats) / games
    notes.append(f"Its mistakes lost {total / games:.2f} a game, and all its moves {lost:.2f}.")
    header = ["Kind, then phase", "Mistakes", "Value lost", "Of its loss", "Deciding"]
    return TextTable(f"Mistakes of {short_name(player)} in {games:,} games", header, rows, notes)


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
        A sequence that prints as a summary, and whose `costs(player, by="kind")` sums up one
        player's mistakes. Each game in it has its `index`, `record`, `analysis`, `mistakes` and
        `deciding` move.

    Raises:
        UsageError: If the judge has no values or cannot play one of the games, or if the player
            or the index is not among them.
    """
    if sample is None and seed is not None:
        raise UsageError("the seed draws a sample: give its size too, as with --games 20")
    records = chosen = _select(games, lost_by, index)
    if sample is not None:  # a larger sample with the same seed holds the smaller one
        order = np.random.default_rng(whole_number("seed", seed or 0, 0)).permutation(list(chosen))
        drawn = order[: whole_number("the number of games", sample, 1)].tolist()
        records = {number: chosen[number] for number in sorted(drawn)}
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
    if threaded:
        share_out(list(records), serve, len(records), stopped.set)
    else:
        serve(iter(records))
    return AnalysisResult(tuple(found[number] for number in records), lost_by, len(chosen))


def _select(games: Any, lost_by: str | None, index: int | None) -> dict[int, Record]:
    """The chosen records by their index."""
    if index is not None:
        index = whole_number("the index", index, 0)
    records, origin = {}, "the list of games"
    if isinstance(games, str | os.PathLike):
        origin, games = str(games), read_records(games)
    several = isinstance(games, Iterable) and not isinstance(games, Record)
    for number, one in enumerate(games if several else [games]):
        if not isinstance(one, Record | Game):
            raise UsageError(f"analyse takes a file, records or games, not {type(one).__name__}")
        records[number] = Record.of(one) if isinstance(one, Game) else one
        if number == index and lost_by is None:  # otherwise all the names decide who is meant
            break
    if lost_by is not None:
        meant = find_player(lost_by, (n for one in records.values() for n in one.players), origin)
        records = {number: one for number, one in records.items() if one.loser in meant}
    if index is None:
        return records
    if index not in records:
        kind = f"games that {lost_by} lost" if lost_by else "games"
        known = f"the last is {max(records)}" if records else "there are none"
        raise UsageError(f"{index} is not the index of one of the {kind} in {origin}: {known}")
    return {index: records[index]}
