"""What an analysis found: each game's mistakes, and the kinds that cost a player most."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

from quintaquark.arena.formats import Tabular, TextTable, percent
from quintaquark.arena.results import short_name
from quintaquark.baselines.judge import KINDS, Analysis, Mistake
from quintaquark.baselines.judge.findings import PHASES
from quintaquark.common.errors import one_of
from quintaquark.games import GAMES
from quintaquark.games.html import GameView
from quintaquark.games.quark.game import FACING_NAMES
from quintaquark.games.records import Record
from quintaquark.games.records.selection import find_player

#: Up to so many games, the tables list every mistake. Beyond it they give the deciding ones.
_GAMES_IN_FULL = 3
_MOST_ROWS, _MOST_PLAYERS = 20, 8
#: So many of a game's mistakes are put in words, and so many moves of a line are shown.
_MOST_SENTENCES = _MOST_MOVES = 5
_SCALE = "Values run from -1 (lost) to 1 (won), so a move can lose up to 2."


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
        """The game as text.

        Returns:
            One table, with a row for each mistake.
        """
        rows = [
            [self._move_name(one) + " *" * (one == self.deciding), *self._cells(one)]
            for one in self.mistakes
        ]
        told = sorted(self.mistakes, key=lambda one: one != self.deciding)[:_MOST_SENTENCES]
        notes = [f"{self._move_name(one)}. {one.text}" for one in told]
        if len(told) < len(rows):
            notes.append(f"--json has the words for the other {len(rows) - len(told)} too.")
        if self.deciding:
            notes.insert(0, "* The deciding move.")
        elif self.record.winner is not None:
            notes.insert(0, f"No move decided it: {self._undecided()}.")
        lost = ", ".join(
            f"{name} {value:.2f}"
            for name, value in zip(self._sides, self.analysis.value_lost, strict=True)
        )
        notes.append(f"Value lost in all: {lost}. The judge is {self.analysis.judge}.")
        return [TextTable(self._title, ["Mistake", *self._header], rows, notes + self._legend)]

    def __repr__(self) -> str:
        return str(self)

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

    def _move_name(self, mistake: Mistake) -> str:
        return f"{GAMES[self.record.game].move_label(mistake.ply)}, {self._sides[mistake.side]}"

    def _cells(self, mistake: Mistake) -> list[str]:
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
        return [f"{mistake.loss:.3f}", mistake.kind, *advice]

    def _undecided(self) -> str:
        if self.record.ending == "illegal":
            return "the loser forfeited"
        if self.analysis.lost_from_opening:
            return "the loser was lost from the opening"
        return "the judge knows no clearly better move for the loser"


def _shortened(names: Sequence[str], most: int = _MOST_MOVES) -> str:
    return " ".join([*names[:most], "…"] if len(names) > most else names)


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
        out_of: The number of games that they were drawn from.
    """

    games: tuple[GameAnalysis, ...]
    lost_by: str | None = None
    out_of: int = 0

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
            tables = [*self.deciding_tables(), *self._player_tables()]
        tables[-1] = tables[-1]._replace(notes=[*tables[-1].notes, _SCALE])
        if len(self) < self.out_of:
            among = f"that {self.lost_by} lost" if self.lost_by else "in all"
            sample = f"This is a sample of {len(self):,} of the {self.out_of:,} games {among}."
            tables[0] = tables[0]._replace(notes=[sample, *tables[0].notes])
        return tables

    def _seats(self) -> list["_Seat"]:
        return [(game, side) for game in self for side in (0, 1)]

    def deciding_tables(self) -> Iterator[TextTable]:
        """The deciding moves as text.

        Yields:
            A table for each kind of game.
        """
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
            notes.append("analyse --index N lists every mistake of one game, and --json of all.")
            title = f"The deciding moves of {len(games):,} games, by {games[0].analysis.judge}"
            yield TextTable(title, ["Game", *games[0]._header], rows, notes + games[0]._legend)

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
            notes = [
                f"Its mistakes lost {total / len(seats):.2f} a game, and all its moves {lost:.2f}."
            ]
            if kinds:
                worst = next(iter(kinds))
                meanings = (KINDS[game.record.game].get(worst) for game, _ in seats)
                notes[:0] = [
                    f"Costliest kind: {worst}. {next(filter(None, meanings))}",
                    f"Costliest phase: the {next(iter(phases))}.",
                ]
            if name == busiest[-1] and len(by_player) > len(busiest):
                notes.append(
                    f"{len(by_player) - len(busiest):,} players with fewer games are left out."
                )
            title = f"Mistakes of {short_name(name)} in {len(seats):,} games"
            header = ["Kind, then phase", "Mistakes", "Value lost", "Of its loss", "Deciding"]
            yield TextTable(title, header, rows, notes)


#: A game and one of its sides.
_Seat = tuple[GameAnalysis, int]


def _player_at(game: GameAnalysis, side: int) -> str:
    return game.record.known_players[side] or game._sides[side]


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
