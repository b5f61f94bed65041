"""Results. Their fields are the keys of `--json`."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from quintaquark import __version__
from quintaquark.arena.intervals import Interval

FORMAT = 1


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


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


class Forfeit(Frozen):
    player: str
    #: The game's number in its match, from 1.
    round: int
    reason: str


class Setting(Frozen):
    """What it takes to play the same games again."""

    format: int = FORMAT
    version: str = __version__
    game: str
    options: dict[str, Any]
    seed: int
    opening_plies: int


class BenchmarkResult(Counts, Setting):
    player: str
    against: str
    #: The SHA-256 of each side's weights, where it has any.
    weights_hash: str | None
    against_weights_hash: str | None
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
    seconds_per_move: float
    against_seconds_per_move: float
    #: The first few; `by_ending["illegal"]` counts them all.
    forfeits: list[Forfeit]
