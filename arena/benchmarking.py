"""One player against another."""

from collections.abc import Callable, Iterator
from typing import Any

from quintaquark.arena.conditions import Conditions, even_games
from quintaquark.arena.intervals import paired_interval
from quintaquark.arena.match import Match, Played
from quintaquark.arena.results import BenchmarkResult
from quintaquark.arena.tally import Tally, counts_of, distinct_games
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.specs import Spec
from quintaquark.games import Game
from quintaquark.games.files import PathLike
from quintaquark.games.records import write_records

#: Called with the games played so far and the most that there will be.
Progress = Callable[[int, int], None]


def benchmark(
    game: str | Game,
    player: Spec,
    against: Spec = "advanced",
    games: int = 1000,
    seed: int = 0,
    record: PathLike | None = None,
    *,
    opening_plies: int | None = None,
    openings: PathLike | None = None,
    progress: Progress | None = None,
) -> BenchmarkResult:
    """Play `games` games, each opening from both seats, and score them for `player`.

    `game` is a name, or a game object whose options and position every game starts from.
    `record` is a file to write the games to.
    """
    games = even_games(games)
    conditions = Conditions.of(game, seed, opening_plies, openings)
    entrants = Entrant(player, conditions.start), Entrant(against, conditions.start)
    match, tally = Match(conditions, entrants), Tally((entrants[0].name, entrants[1].name))

    def counted() -> Iterator[Played]:
        for played in match.play_all(games):
            tally.add(played.game, played.fault)
            if progress:
                progress(len(tally), games)
            yield played

    if record is None:
        for _ in counted():
            pass
    else:
        write_records(record, (match.record(played, tally.names) for played in counted()))
    return summarise(match, tally)


def setting_of(conditions: Conditions) -> dict[str, Any]:
    return {
        "game": conditions.start.name,
        "options": conditions.start.options,
        "seed": conditions.seed,
        "opening_plies": conditions.opening_plies,
    }


def summarise(match: Match, tally: Tally) -> BenchmarkResult:
    by_ending = tally.by_ending
    return BenchmarkResult(
        **setting_of(match.conditions),
        **dict(counts_of(tally.points)),
        player=tally.names[0],
        against=tally.names[1],
        weights_hash=match.entrants[0].weights_hash,
        against_weights_hash=match.entrants[1].weights_hash,
        interval=paired_interval(tally.pairs),
        pairs=tally.pairs,
        distinct_games=distinct_games([tally]),
        by_seat={"first": counts_of(tally.points[::2]), "second": counts_of(tally.points[1::2])},
        endings={ending: counts.games for ending, counts in by_ending.items()},
        by_ending=by_ending,
        # Over both seats, a layout's own imbalance cancels, so captures give the lead.
        margin=tally.net_captures / len(tally),
        mean_plies=tally.plies / len(tally),
        seconds_per_move=match.clocks[0].per_move,
        against_seconds_per_move=match.clocks[1].per_move,
        forfeits=tally.forfeits,
    )
