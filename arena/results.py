"""Results. Their fields are the keys of `--json`, and `warnings` says what to beware of in each.

A field with a default is one that older stored results may lack.
"""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, computed_field, model_validator

from quintaquark import __version__
from quintaquark.arena.conditions import FORMATS
from quintaquark.arena.report.formats import Tabular, TextTable, percent
from quintaquark.arena.stats.elo import Mark
from quintaquark.arena.stats.intervals import Floats, Interval, Units, seeds_interval
from quintaquark.arena.stats.sprt import Verdict
from quintaquark.common.errors import require_format

FORMAT = 1
#: A player that forfeits a larger share of its games gets no rating.
FORFEIT_TOLERANCE = 0.01
#: The seat decided a match if one seat scored at least so much, and surely more than half.
_DECIDING_SEAT = 0.75
#: A warning is given where the distinct openings are a smaller share of the pairs.
_FEW_OPENINGS = 0.9
_MAX_FORFEIT_LINES = 20
_IN_A_SCORE = (
    "A forfeit counts as a loss in the score, but intervals and verdicts allow for any result."
)
_IN_A_RATING = (
    "Ratings leave out the pairs that hold one, and a player that forfeits over "
    f"{FORFEIT_TOLERANCE:.0%} of its games gets none."
)

OffLadder = Literal["above", "below"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def to_json(self) -> str:
        """The result as `--json` prints it.

        Returns:
            One JSON object, which `model_validate_json` reads back.
        """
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


class Result(Tabular, Stamped):
    """What a command gives. It prints and exports as that command's tables."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """What limits the numbers: forfeits, repeated openings, a seat that decided the games."""
        return list(self._warnings())

    @abstractmethod
    def _warnings(self) -> Iterator[str]: ...

    def tables(self) -> list[TextTable]:
        """The result as text.

        Returns:
            The tables that its command prints.
        """
        from quintaquark.arena.report.tables import tables_of  # it imports this module

        return tables_of(self)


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


class Counts(Frozen):
    games: int
    wins: int
    draws: int
    losses: int
    #: A win counts 1 and a draw a half.
    score: float

    @classmethod
    def of(cls, wins: int, draws: int, losses: int) -> Self:
        """Count games.

        Args:
            wins: The games won.
            draws: The games drawn.
            losses: The games lost.

        Returns:
            The counts, with their total and score.
        """
        games = wins + draws + losses
        score = (wins + draws / 2) / max(games, 1)
        return cls(games=games, wins=wins, draws=draws, losses=losses, score=score)


class Estimate(Frozen):
    score: float
    interval: Interval

    @staticmethod
    def of(scores: Floats, units: Units | None = None) -> "Estimate":
        """From the scores of one or more runs, by run and pair."""
        return Estimate(score=float(scores.mean()), interval=seeds_interval(scores, units))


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
        yield from forfeit_lines([self], _IN_A_SCORE)
        yield from _opening_lines(self, [self])


class Comparison(BenchmarkResult):
    """The games of a sequential test, and its `verdict` on whether the player is stronger."""

    verdict: Verdict
    #: The log-likelihood ratio of `elo1` against `elo0`, and where it decides. Forfeited games
    #: get whichever result brings it nearest to 0.
    llr: float
    llr_bounds: Interval
    elo0: float
    elo1: float
    #: Whether play stopped because further pairs would only have repeated earlier ones.
    out_of_openings: bool = False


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


class RungResult(MatchResult):
    level: int
    against_elo: float
    #: The score that the player's rating predicts against this rung.
    expected_score: float | None


class EloEstimate(Frozen):
    #: Advanced has 1000. Both are None for a player that forfeited too many games.
    elo: float | None
    interval: Interval | None


class LadderRating(EloEstimate, Setting, Result):
    """A player's `elo` on one of the ladder's scales, with a 95% `interval`."""

    ladder: str
    scale: str
    player: str
    weights_hash: str | None
    #: Set where the whole interval lies beyond an end of the ladder.
    off_ladder: OffLadder | None
    #: Where the results fit no single rating, the rung that is most out of line.
    misfit: str | None
    games: int
    distinct_openings: int
    seconds_per_move: float
    #: By level.
    matches: list[RungResult]

    def _warnings(self) -> Iterator[str]:
        yield from forfeit_lines(self.matches, _IN_A_RATING)
        if self.off_ladder:
            yield (
                f"{self.player} lies {self.off_ladder} the ladder, so its rating is an "
                "extrapolation from the last rung."
            )
        for match in self.matches:
            if match.against == self.misfit and match.expected_score is not None:
                yield (
                    f"The results fit no single rating: {self.player} scored "
                    f"{percent(match.score)} against {match.against}, where "
                    f"{percent(match.expected_score)} was expected. It may have learned one "
                    "opponent's blind spots. The interval is widened."
                )


class SuiteRun(Frozen):
    player: str
    weights_hash: str | None
    #: An earlier player with the same weights or the same games. The summary counts only that one.
    same_as: str | None = None
    benchmarks: list[BenchmarkResult]
    #: None in the v0 suites.
    rating: LadderRating | None = None
    diagnosis: Diagnosis


class SuiteResult(Result):
    """The `scores` and `rating` of one or more training seeds on a fixed suite."""

    suite: str
    game: str
    #: By opponent: the mean over the runs, with an interval across them if there are several.
    scores: dict[str, Estimate]
    #: Likewise. None in the v0 suites.
    rating: EloEstimate | None = None
    runs: list[SuiteRun]

    def _warnings(self) -> Iterator[str]:
        matches = [match for run in self.runs for match in run.benchmarks]
        yield from forfeit_lines(matches, _IN_A_SCORE)
        yield from _puzzle_lines({run.player: run.diagnosis for run in self.runs})
        yield from _opening_lines(matches[0], matches)
        for run in self.runs:
            if run.same_as:
                yield (
                    f"{run.player} has the weights or the games of {run.same_as}, so it does not "
                    "count as another training seed."
                )
            if run.rating:
                yield from run.rating.warnings


class Rating(Counts, EloEstimate):
    player: str
    weights_hash: str | None
    #: Set where the games alone give no finite rating, or where forfeits leave none.
    mark: Mark | None
    forfeits: int
    seconds_per_move: float


class TournamentResult(Setting, Result):
    """The `ratings` of a tournament's players, with its `matches` and a `diagnosis` of each."""

    games: int
    distinct_games: int
    distinct_openings: int | None = None
    #: The ladder's scale, if the published ratings of its rungs served as anchors.
    scale: str | None = None
    anchor: str
    #: Every player whose rating was given and not fitted.
    anchors: list[str] = []
    #: Best first, and the unrated last.
    ratings: list[Rating]
    #: `cross_table[a][b]` is a's score against b.
    cross_table: dict[str, dict[str, float]]
    #: The score of the side that moves first from the start position.
    first_move: Estimate
    matches: list[MatchResult]
    diagnosis: dict[str, Diagnosis]

    @property
    def rated(self) -> list[Rating]:
        """The ratings that have an Elo."""
        return [rating for rating in self.ratings if rating.elo is not None]

    def _warnings(self) -> Iterator[str]:
        yield from forfeit_lines(self.matches, _IN_A_RATING)
        yield from _puzzle_lines(self.diagnosis)
        yield from _opening_lines(self, self.matches)


def short_name(player: str) -> str:
    """A checkpoint as `run@steps`; any other player as it is."""
    return re.sub(r"[/\\]checkpoints[/\\]0*([0-9]+)(?=,|$)", r"@\1", player)


def forfeit_lines(matches: Sequence[MatchResult], consequence: str = "") -> list[str]:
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
    total = f"{forfeited} of {games} games were forfeited. {consequence}".rstrip()
    return [total, *list(lines.values())[:_MAX_FORFEIT_LINES]] if forfeited else []


def _puzzle_lines(players: Mapping[str, Diagnosis]) -> Iterator[str]:
    for name, diagnosis in players.items():
        if forfeits := sum(kind.forfeits for kind in diagnosis.puzzles.values()):
            yield f"{short_name(name)} forfeited {forfeits} puzzles, which count as unsolved."


def _opening_lines(setting: Setting, matches: Sequence[MatchResult]) -> Iterator[str]:
    format = FORMATS[setting.game]
    fair = setting.openings == format.book or setting.options.get("layout") == "random"
    advice = "" if fair else f" For many starts that are even for both sides: {format.fair_starts}"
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
    decided = [
        (match, first) for match in matches if (first := match.first_move) and _decides(first)
    ]
    for match, first in decided[:1]:
        others = f" So it was in {len(decided) - 1} more of the matches." * (len(decided) > 1)
        yield (
            f"The seat decided {short_name(match.player)} against {short_name(match.against)}: the "
            f"side that moved first scored {percent(first.score)}, which hides any difference in "
            f"skill.{others}{advice}"
        )


def _decides(seat: Estimate) -> bool:
    low, high = seat.interval
    return max(seat.score, 1 - seat.score) >= _DECIDING_SEAT and not low <= 0.5 <= high
