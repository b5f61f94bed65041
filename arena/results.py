"""What results share, and a benchmark's. Each other command keeps its result beside it.

The fields are the keys of `--json`. One with a default is one that older stored results may lack.
"""

import json
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, computed_field, model_validator
from rich.console import RenderableType

from quintaquark import __version__
from quintaquark.arena.conditions import MATCH_DEFAULTS, RANDOM, TRAINING
from quintaquark.arena.formats import Tabular, TextTable, drawn, duration, percent, percent_range
from quintaquark.arena.stats.intervals import Interval
from quintaquark.baselines.entrant import Entrant
from quintaquark.common.errors import require_format
from quintaquark.common.files import encodable
from quintaquark.games import GAMES
from quintaquark.games.openings import EVEN

FORMAT = 1
#: A player that forfeits a larger share of its games gets no rating.
FORFEIT_TOLERANCE = 0.01
#: The seat decided a match if one seat scored at least so much, and surely more than half.
_DECIDING_SEAT = 0.75
#: A warning is given where the distinct openings are a smaller share of the pairs.
_FEW_OPENINGS = 0.9
_MAX_FORFEIT_LINES = 20
IN_A_SCORE = (
    "A forfeit counts as a loss in the score, but intervals and verdicts allow for any result."
)
IN_A_RATING = (
    "Ratings leave out the pairs that hold one, and a player that forfeits over "
    f"{FORFEIT_TOLERANCE:.0%} of its games gets none."
)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def to_json(self) -> str:
        """Return the JSON object that `--json` prints, which `model_validate_json` reads back."""
        # In ASCII, which survives any terminal's encoding.
        return json.dumps(self.model_dump(mode="json"), indent=2) + "\n"


class Stamped(Frozen):
    format: int = FORMAT
    version: str = __version__

    @model_validator(mode="before")
    @classmethod
    def _is_readable(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            require_format("the result", fields.get("format"), FORMAT)
            return {
                key: value for key, value in fields.items() if key not in cls.model_computed_fields
            }
        return fields


class Statement(Frozen):
    """What a player states of itself."""

    #: The side of the only board that it fits.
    size: int | None = None
    #: Its action form, unless it answers in the game's own moves.
    encoding: str | None = None
    value_scale: str | None = None
    caveats: tuple[str, ...] = ()


class Result(Tabular, Stamped):
    """What a command gives. It prints and exports as that command's tables."""

    #: By player.
    statements: dict[str, Statement] = {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """What limits the numbers: the players' caveats, forfeits, repeated openings and more."""
        caveats = [caveat for one in self.statements.values() for caveat in one.caveats]
        return list(dict.fromkeys([*caveats, *self._warnings()]))

    @property
    @abstractmethod
    def conditions(self) -> str:
        """The board or the pieces, the openings and the turn limit, in words."""

    @abstractmethod
    def _warnings(self) -> Iterator[str]: ...

    @abstractmethod
    def _tables(self) -> list[TextTable]: ...

    def tables(self) -> list[TextTable]:
        """Return the tables that its command prints. The first has the conditions and warnings."""
        first, *others = self._tables()
        notes = [f"Conditions: {self.conditions}.", *first.notes]
        return [first._replace(notes=notes, warnings=self.warnings), *others]


class Setting(Stamped):
    """What it takes to play the same games again."""

    game: str
    options: dict[str, Any]
    #: The moves that led to the position from which every game starts; None if not recorded.
    start_moves: list[str] | None = None
    seed: int
    opening_plies: int
    #: "random", the name of a shipped book, or the hash of recorded openings.
    openings: str

    @property
    def conditions(self) -> str:
        """The board or the pieces, the openings and the turn limit, in words."""
        options, openings, plies = self.options, self.openings, self.opening_plies
        if (layout := options.get("layout")) is None:
            rule = " with the tournament rule" if options["tournament_rule"] else ""
            board, limit = f"{options['size']}×{options['size']} board{rule}", "no turn limit"
        else:
            if layout == RANDOM:
                of_training = openings == TRAINING
                starts = "the random starts of training" if of_training else "random starts"
                board = f"{options['pieces']} pieces a side, {starts}"
            elif isinstance(layout, str):
                board = f"32 pieces a side, {layout} layout"
            else:
                sides = Counter(square[0] for square in " ".join(layout).split())
                board = f"{sides['R']} against {sides['B']} pieces, fixed layout"
            ending = "adjudicated" if options["at_limit"] == "adjudicate" else "drawn"
            limit = f"{ending} after {options['max_turns']} turns"
        if self.start_moves:
            board += f", from a position after {len(self.start_moves)} plies"
        if openings in (RANDOM, TRAINING):
            opened = f"{plies} random opening plies" if plies else "no opening plies"
        elif openings.startswith(EVEN):
            opened = f"even openings ({openings})"
        else:
            opened = f"recorded openings of {plies} plies ({openings:.15})"
        return f"{board}; {opened}; {limit}"


class Counts(Frozen):
    games: int
    wins: int
    draws: int
    losses: int
    #: A win counts 1 and a draw a half.
    score: float

    @property
    def won_drawn_lost(self) -> str:
        """As tables show the counts."""
        return f"{self.wins}–{self.draws}–{self.losses}"


def counts_of(wins: int, draws: int, losses: int) -> Counts:
    games = wins + draws + losses
    score = (wins + draws / 2) / max(games, 1)
    return Counts(games=games, wins=wins, draws=draws, losses=losses, score=score)


class Estimate(Frozen):
    score: float
    interval: Interval


class Forfeit(Frozen):
    player: str
    #: The game's number in its match, from 1.
    round: int
    reason: str


class MatchResult(Counts):
    player: str
    against: str
    #: The score's 95% interval. It allows for any result of the games that were forfeited.
    interval: Interval
    #: How many pairs gave the player 0, ½, 1, 1½ and 2 points.
    pairs: list[int]
    distinct_games: int
    distinct_openings: int | None = None
    #: "first" is the side that moves first from the start position.
    by_seat: dict[str, Counts]
    #: The score of that side, whoever played it.
    first_move: Estimate | None = None
    endings: dict[str, int]
    by_ending: dict[str, Counts]
    #: The player's mean lead at the end: captured pairs in Quinta, strength in Quark.
    margin: float
    mean_plies: float
    #: The first few; `by_ending["illegal"]` counts them all.
    forfeits: list[Forfeit]

    @property
    def forfeited(self) -> int:
        """How many games either player forfeited."""
        return self.endings.get("illegal", 0)


class BenchmarkResult(MatchResult, Setting, Result):
    """One player's games against one opponent: its `score`, with a 95% `interval`."""

    #: The SHA-256 of each player's weights, where it has any.
    weights_hash: str | None
    against_weights_hash: str | None
    seconds_per_move: float
    against_seconds_per_move: float

    def _warnings(self) -> Iterator[str]:
        return match_warnings(self, [self], IN_A_SCORE, {})

    def _tables(self) -> list[TextTable]:
        return [scores_table([self])]


class PuzzleScore(Estimate):
    puzzles: int
    solved: int
    #: The puzzles at which the player raised an error or made an illegal move.
    forfeits: int = 0


class Diagnosis(Frozen):
    """One player's games. Openings are not held against it."""

    games: int
    moves: int
    events: dict[str, int]
    #: How often the classic opponents used each tactic.
    opponent_tactics: dict[str, int]
    #: Means after each ply: captured pairs in Quinta, strength in Quark.
    material: list[float]
    opponent_material: list[float]
    puzzles: dict[str, PuzzleScore]


class EloEstimate(Frozen):
    #: Advanced has 1000. Both are None for a player that forfeited too many games.
    elo: float | None
    interval: Interval | None


def statement_of(entrant: Entrant) -> Statement:
    return Statement.model_validate(entrant, from_attributes=True)


def statements_of(entrants: Iterable[Entrant]) -> dict[str, Statement]:
    return {encodable(one.name): statement_of(one) for one in entrants}


def benchmark_table(results: Sequence[BenchmarkResult]) -> RenderableType:
    """For a Rich console: one player's benchmarks under the same conditions, side by side."""
    warnings = list(dict.fromkeys(line for one in results for line in one.warnings))
    notes = results[0].tables()[0].notes
    return drawn(scores_table(results)._replace(notes=notes, warnings=warnings))


def scores_table(results: Sequence[BenchmarkResult]) -> TextTable:
    """One player's results, with a column for each opponent."""

    def row(label: str, cell: Callable[[BenchmarkResult], str]) -> list[str]:
        return [label, *map(cell, results)]

    def ending_row(ending: str) -> list[str]:
        none = counts_of(0, 0, 0)
        label = "forfeit" if ending == "illegal" else ending
        return row(f"  by {label}", lambda r: r.by_ending.get(ending, none).won_drawn_lost)

    game, player = results[0].game, results[0].player
    rows = [
        row("Score", lambda r: percent(r.score)),
        row("95% interval", lambda r: percent_range(r.interval)),
        row("  moving first", lambda r: percent(r.by_seat["first"].score)),
        row("  moving second", lambda r: percent(r.by_seat["second"].score)),
        row("Won–drawn–lost", lambda r: r.won_drawn_lost),
        *map(ending_row, sorted({ending for result in results for ending in result.endings})),
        row(f"Mean margin of {GAMES[game].capture_unit}", lambda r: f"{r.margin:+z.1f}"),
        row("Distinct games", lambda r: f"{r.distinct_games} of {r.games}"),
        row("Distinct openings", lambda r: f"{r.distinct_openings or '?'} of {r.games // 2}"),
        row("Time per move", lambda r: duration(r.seconds_per_move)),
    ]
    return TextTable(f"{game.title()}: {player}", row("against", lambda r: r.against), rows)


def diagnosis_tables(players: Mapping[str, Diagnosis]) -> list[TextTable]:
    events, puzzles, some = [], [], next(iter(players.values()))
    for player, one in players.items():
        name = short_name(player)
        events.append([name, *(f"{count / one.games:.2f}" for count in one.events.values())])
        puzzles.append([name, *(f"{k.solved} of {k.puzzles}" for k in one.puzzles.values())])
    tables = [TextTable("Events per game", ["Player", *some.events], events)]
    if some.puzzles:
        tables.append(TextTable("Puzzles solved", ["Player", *some.puzzles], puzzles))
    return tables


def short_name(player: str) -> str:
    """A checkpoint as `run@steps`; any other player as it is."""
    return re.sub(r"[/\\]checkpoints[/\\]0*([0-9]+)(?=,|$)", r"@\1", player)


def forfeit_warnings(matches: Sequence[MatchResult], consequence: str) -> list[str]:
    """How many games were forfeited, then each player and reason with the first game it cost."""
    lines: dict[tuple[str, str], str] = {}
    for match in matches:
        for one in match.forfeits:
            other = match.against if one.player == match.player else match.player
            lines.setdefault(
                (one.player, one.reason),
                f"{short_name(one.player)} forfeited round {one.round} "
                f"against {short_name(other)}: {one.reason}",
            )
    forfeited, games = np.sum([(match.forfeited, match.games) for match in matches], axis=0)
    total = f"{forfeited} of {games} games were forfeited. {consequence}"
    return [total, *list(lines.values())[:_MAX_FORFEIT_LINES]] if forfeited else []


def match_warnings(
    setting: Setting,
    matches: Sequence[MatchResult],
    consequence: str,
    players: Mapping[str, Diagnosis],
) -> Iterator[str]:
    """Forfeited games and puzzles, and what the openings leave in doubt."""
    yield from forfeit_warnings(matches, consequence)
    for name, diagnosis in players.items():
        if forfeits := sum(kind.forfeits for kind in diagnosis.puzzles.values()):
            yield f"{short_name(name)} forfeited {forfeits} puzzles, which count as unsolved."
    flag = MATCH_DEFAULTS[setting.game].fair_starts
    fair = setting.openings.startswith(EVEN) or setting.options.get("layout") == "random"
    advice = "" if fair else f" For many starts that are even for both sides: {flag}"
    pairs, openings = matches[0].games // 2, matches[0].distinct_openings
    if openings == 1 and pairs > 1:
        yield (
            "Every game began from the same position, so the result holds for that position alone, "
            f"and repeated games are no further evidence.{advice}"
        )
    elif openings and openings < _FEW_OPENINGS * pairs:
        yield (
            f"{pairs} pairs of games had only {openings} distinct openings. The intervals rest on "
            f"those, and more games will hardly narrow them.{advice}"
        )
    decided = [match for match in matches if match.first_move and _decides(match.first_move)]
    if decided and (first := decided[0].first_move):
        player, against = short_name(decided[0].player), short_name(decided[0].against)
        others = f" So it was in {len(decided) - 1} more of the matches." if decided[1:] else ""
        yield (
            f"The seat decided {player} against {against}: the side that moved first scored "
            f"{percent(first.score)}, which hides any difference in skill.{others}{advice}"
        )


def _decides(seat: Estimate) -> bool:
    low, high = seat.interval
    return max(seat.score, 1 - seat.score) >= _DECIDING_SEAT and not low <= 0.5 <= high
