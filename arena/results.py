"""Results. Their fields are the keys of `--json`."""

import json
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from quintaquark import __version__
from quintaquark.arena.stats.intervals import Interval
from quintaquark.common.errors import require_format

FORMAT = 1

Mark = Literal["won all", "lost all", "unlinked"]
Verdict = Literal["stronger", "not stronger", "undecided"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def to_json(self) -> str:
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
        return fields


class Setting(Stamped):
    """What it takes to play the same games again."""

    game: str
    options: dict[str, Any]
    seed: int
    opening_plies: int
    #: "random", or the hash of the recorded openings.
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
        games = wins + draws + losses
        score = (wins + draws / 2) / max(games, 1)
        return cls(games=games, wins=wins, draws=draws, losses=losses, score=score)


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
    interval: Interval
    #: How many openings gave the player 0, ½, 1, 1½ and 2 points.
    pairs: list[int]
    distinct_games: int
    by_seat: dict[str, Counts]
    endings: dict[str, int]
    by_ending: dict[str, Counts]
    #: The player's mean lead at the end: captured pairs in Quinta, strength in Quark.
    margin: float
    mean_plies: float
    #: The first few; `by_ending["illegal"]` counts them all.
    forfeits: list[Forfeit]


class BenchmarkResult(MatchResult, Setting):
    #: The SHA-256 of each player's weights, where it has any.
    weights_hash: str | None
    against_weights_hash: str | None
    seconds_per_move: float
    against_seconds_per_move: float


class Comparison(BenchmarkResult):
    verdict: Verdict
    #: The log-likelihood ratio of `elo1` against `elo0`, and where it decides.
    llr: float
    llr_bounds: Interval
    elo0: float
    elo1: float


class PuzzleScore(Estimate):
    puzzles: int
    solved: int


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


class SuiteRun(Frozen):
    player: str
    weights_hash: str | None
    benchmarks: list[BenchmarkResult]
    diagnosis: Diagnosis


class SuiteResult(Stamped):
    suite: str
    game: str
    #: By opponent: the mean over the runs, with an interval across them if there are several.
    scores: dict[str, Estimate]
    runs: list[SuiteRun]


class Rating(Counts):
    player: str
    weights_hash: str | None
    elo: float
    interval: Interval
    #: Set where the games alone give no finite rating, so that the prior does.
    mark: Mark | None
    forfeits: int
    seconds_per_move: float


class TournamentResult(Setting):
    games: int
    distinct_games: int
    anchor: str
    #: Best first.
    ratings: list[Rating]
    #: `cross_table[a][b]` is a's score against b.
    cross_table: dict[str, dict[str, float]]
    #: The score of the first seat.
    first_move: Estimate
    matches: list[MatchResult]
    diagnosis: dict[str, Diagnosis]
