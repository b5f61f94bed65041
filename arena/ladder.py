"""Rating one player on the ladder's scales, which everyone shares."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from quintaquark.arena.benchmark import Progress, play_out
from quintaquark.arena.conditions import FORMATS, Conditions, even_games, start_of
from quintaquark.arena.match import Clock, Match, Played, Tally, name_of
from quintaquark.arena.results import FORFEIT_TOLERANCE, LadderRating, OffLadder, RungResult
from quintaquark.arena.runner import MatchRunner
from quintaquark.arena.stats.elo import expected_score
from quintaquark.arena.stats.performance import Performance, fit_player, performance_rating
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.ladder import NAME, RUNGS, ratings
from quintaquark.baselines.specs import Spec, load_player, split_spec
from quintaquark.common.errors import one_of, whole_number
from quintaquark.common.files import PathLike
from quintaquark.distributed import Cluster, connected
from quintaquark.games import Game, UsageError, make_game

#: By level, how many pairs against that rung gave the player 0 to 4 half points.
PairsByLevel = Mapping[int, Sequence[int]]

#: By the name of a scale, its game and that game's options.
SCALES = {
    scale: (game, options)
    for game, format in FORMATS.items()
    for scale, options in format.scales.items()
}
#: Every player meets these, since agents that train against them learn their blind spots.
CLASSIC = "novice", "advanced"
#: The default for the most games, and for the half-width in Elo of an interval that is enough.
GAMES, PRECISION = 1000, 50
#: Games against a rung: in a first probe, and in each later round.
_PROBE, _ROUND = 16, 32
#: In Elo: the longest stride beyond the rungs met so far, and the farthest rung that is near.
_STRIDE, _NEAR = 400, 320
_RUNGS_A_ROUND = 3
#: Rungs get slower as they get stronger, so the near ones are sought this far below the player.
_AIM_BELOW = 40
_QUICK_ROUNDS = 4
#: A player beyond an end of the ladder plays so many games against the rung at that end.
_GAMES_OFF_LADDER = 96


def rate(
    game: str | Game,
    player: Spec,
    games: int = GAMES,
    seed: int = 0,
    record: PathLike | None = None,
    *,
    precision: int = PRECISION,
    progress: Progress | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
) -> LadderRating:
    """Find the rungs of the ladder near a player, and rate it by its games against them.

    Args:
        game: A scale: "quinta", "quinta-small" (9×9), "quark" or "quark-small" (8 pieces), or a
            game object with the options of one. For a network that fits only 9×9, "quinta"
            means "quinta-small".
        player: A player spec or object.
        games: The most games to play.
        seed: Decides the openings and the players' random choices.
        record: A `.jsonl` or `.pgn` file to write the games to.
        precision: Play stops once the interval is within this many Elo either side.
        progress: Called with the games played so far and the most that there will be.
        workers: Play on so many Ray workers. The result is the same.
        ray_address: The head of a Ray cluster to play on.

    Returns:
        The rating with its 95% interval, on a scale that has Advanced at 1000.

    Raises:
        UsageError: If the ladder has no ratings for the game's options.
    """
    games = even_games(whole_number("games", games, len(CLASSIC) * _ROUND))
    precision = whole_number("precision", precision, 25)
    scale = _scale_to_rate_on(game, player)
    conditions = scale_conditions(scale, seed)
    entrant = Entrant(player, conditions.start)
    with connected(workers, ray_address) as cluster:
        return climb(scale, conditions, entrant, cluster, progress, games, precision, record)


class Schedule(NamedTuple):
    """Which rungs a player meets next, given its results so far."""

    #: The rungs' ratings, by level.
    ladder: Sequence[float]
    #: The levels that it meets first.
    classic: Sequence[int]
    games: int = GAMES
    precision: int = PRECISION

    def next_round(self, pairs: PairsByLevel) -> dict[int, int]:
        """By level, how many games to play. It is empty once the rating is known well enough."""
        left, due = self.games - 2 * sum(map(sum, pairs.values())), {}
        for level, count in self._wanted(pairs).items():
            if left > 0:
                due[level] = min(count, left)
                left -= count
        return due

    def _wanted(self, pairs: PairsByLevel) -> dict[int, int]:
        if not pairs:
            return dict.fromkeys(self.classic, _ROUND)
        ladder = np.array(self.ladder)
        fit, met = fit_on(self.ladder, pairs), ladder[list(pairs)]
        aim = np.clip(fit.elo, met.min() - _STRIDE, met.max() + _STRIDE)
        nearest = int(np.abs(ladder - aim).argmin())
        if nearest not in pairs:
            return {nearest: _PROBE}
        if off_ladder(self.ladder, fit):
            return {nearest: _ROUND} if 2 * sum(pairs[nearest]) < _GAMES_OFF_LADDER else {}
        if fit.interval[1] - fit.interval[0] <= 2 * self.precision:
            return {}
        by_distance = np.abs(ladder - fit.elo + _AIM_BELOW).argsort(kind="stable").tolist()
        near = [k for k in by_distance if k != nearest and abs(ladder[k] - fit.elo) <= _NEAR]
        return dict.fromkeys([nearest, *near][:_RUNGS_A_ROUND], _ROUND)


def climb(
    scale: str,
    conditions: Conditions,
    entrant: Entrant,
    cluster: Cluster | None,
    progress: Progress | None,
    games: int = GAMES,
    precision: int = PRECISION,
    record: PathLike | None = None,
) -> LadderRating:
    """Play the rounds of a rating. No opening is used twice, so the matches are independent."""
    rungs = RUNGS[conditions.start.name]
    games = min(games, 2 * len(conditions.book.lines)) if conditions.book else games
    schedule = Schedule(ratings(scale), [rungs.index(name) for name in CLASSIC], games, precision)
    runner, clock = MatchRunner(conditions, [entrant], cluster), Clock()
    tallies: dict[int, Tally] = {}

    @functools.cache
    def match_at(level: int) -> Match:
        rung = Entrant(rungs[level], conditions.start)
        return Match(conditions, (entrant, rung), (clock, Clock()))

    def rounds() -> Iterator[tuple[Match, Played]]:
        dealt = 0
        while _forfeits(tallies) <= FORFEIT_TOLERANCE * games and (
            due := schedule.next_round({level: tally.pairs for level, tally in tallies.items()})
        ):
            chunks = []
            for level, count in due.items():
                chunks += [(level, one) for one in match_at(level).chunks(dealt + count, dealt)]
                dealt += count
            finished = runner.play((match_at(level), chunk) for level, chunk in chunks)
            with contextlib.closing(finished):
                for (level, _), (match, chunk) in zip(chunks, finished, strict=True):
                    tally = tallies.setdefault(level, Tally(conditions, match.names))
                    for played in chunk:
                        tally.add(played)
                        yield match, played
                    if progress:
                        progress(chunk[-1].number + 1, games)

    play_out(rounds(), record)
    return _rating(scale, conditions, entrant, dict(sorted(tallies.items())), clock)


def estimate_elo(
    player: Spec, scale: str, seed: int, games: int = 200, near: float | None = None
) -> float:
    """A quick Elo for a learning curve, from the openings and seeds of training.

    Args:
        player: A player spec or object.
        scale: One of `SCALES`.
        seed: Decides the openings and the players' random choices.
        games: About how many games to play. With 200, the standard error is some 30 Elo.
        near: An earlier estimate, where the search for the player's rungs begins.

    Returns:
        The performance rating of the games.
    """
    conditions, ladder = scale_conditions(scale, seed, training=True), np.array(ratings(scale))
    rungs, entrant = RUNGS[conditions.start.name], Entrant(player, conditions.start)
    elo = ladder[rungs.index(CLASSIC[0])] if near is None else near
    count, ceiling = 2 * max(1, games // (4 * _QUICK_ROUNDS)), elo
    results: list[tuple[float, float]] = []
    for _ in range(_QUICK_ROUNDS):
        for level in np.abs(ladder - min(elo, ceiling) + _AIM_BELOW).argsort()[:2].tolist():
            match = Match(conditions, (entrant, Entrant(rungs[level], conditions.start)))
            tally = Tally(conditions, match.names)
            for chunk in match.chunks(len(results) + count, len(results)):
                for played in match.play(chunk):
                    tally.add(played)
            results += [(ladder[level], tally.score)] * count
            ceiling = max(ceiling, ladder[level] + _STRIDE)
        elo = performance_rating(results, prior=np.clip(elo, ladder[0], ladder[-1]))
    return elo


def fit_on(ladder: Sequence[float], pairs: PairsByLevel) -> Performance:
    opponents = [ladder[level] for level in pairs]
    return fit_player(opponents, list(pairs.values()), (min(ladder), max(ladder)))


def off_ladder(ladder: Sequence[float], fit: Performance) -> OffLadder | None:
    low, high = fit.stretched
    return "above" if low > max(ladder) else "below" if high < min(ladder) else None


def _forfeits(tallies: Mapping[int, Tally]) -> int:
    return sum(tally.forfeited for tally in tallies.values())


def _rating(
    scale: str, conditions: Conditions, entrant: Entrant, tallies: Mapping[int, Tally], clock: Clock
) -> LadderRating:
    rungs, ladder = RUNGS[conditions.start.name], ratings(scale)
    games = sum(map(len, tallies.values()))
    elo = interval = beyond = misfit = None
    if _forfeits(tallies) <= FORFEIT_TOLERANCE * games:
        pairs = {level: counts for level in tallies if any(counts := _unforfeited(tallies[level]))}
        fit = fit_on(ladder, pairs)
        elo, interval = round(fit.elo, 1), (round(fit.stretched[0], 1), round(fit.stretched[1], 1))
        beyond = off_ladder(ladder, fit)
        misfit = None if fit.misfit is None else rungs[list(pairs)[fit.misfit]]
    matches = [
        RungResult(
            **dict(tally.result()),
            level=level,
            against_elo=ladder[level],
            expected_score=None if elo is None else expected_score(elo - ladder[level]),
        )
        for level, tally in tallies.items()
    ]
    return LadderRating(
        **conditions.setting,
        ladder=NAME,
        scale=scale,
        player=name_of(entrant),
        weights_hash=entrant.weights_hash,
        elo=elo,
        interval=interval,
        off_ladder=beyond,
        misfit=misfit,
        games=games,
        distinct_openings=len(
            {int(one) for tally in tallies.values() for one in tally.opening_ids}
        ),
        seconds_per_move=clock.per_move,
        matches=matches,
    )


def _unforfeited(tally: Tally) -> list[int]:
    """`tally.pairs` without the pairs that hold a forfeit."""
    half_points = 2 * tally.earned.sum(1)
    return [int((half_points == points).sum()) for points in range(len(tally.pairs))]


def scale_conditions(scale: str, seed: int = 0, *, training: bool = False) -> Conditions:
    """The conditions under which the ladder's ratings on a scale were measured."""
    game, options = SCALES[scale]
    start = make_game(game, **options)
    return Conditions.of(start, seed, openings=FORMATS[game].book, training=training)


def scale_like(game: Game) -> str | None:
    """The scale on which to rate an agent that trains at `game`, if any.

    It has the game's board, number of pieces and rules. Its starts and turn limit may differ.
    """

    def measures(one: Game) -> tuple[object, ...]:
        board = one.at(0).board
        return one.name, board.shape, np.count_nonzero(board), one.options.get("tournament_rule")

    rated = {measures(make_game(name, **options)): key for key, (name, options) in SCALES.items()}
    return rated.get(measures(game))


def scale_for(game: Game) -> str | None:
    """The scale whose games have the options of `game` and start where it stands, if any."""
    options = start_of(game).options
    options.pop("layouts", None)  # it limits the starts of training alone
    for scale, own in FORMATS[game.name].scales.items():
        if not game.plies and options == start_of(make_game(game.name, **own)).options:
            return scale
    return None


def scale_of(conditions: Conditions) -> str | None:
    """The scale whose ratings hold under these conditions, if any."""
    scale = scale_for(conditions.start)
    if scale is None:
        return None
    given, own = conditions.setting, scale_conditions(scale).setting
    return scale if all(given[key] == own[key] for key in ("openings", "opening_plies")) else None


def level_of(entrant: Entrant, game: str) -> int | None:
    """The level of a player that is a rung, and not just named like one."""
    target, options = split_spec(entrant.name)
    for level, rung in enumerate(RUNGS[game]):
        if (target.lower(), options) in (split_spec(rung), (NAME, {"level": level})):
            real = load_player(rung, game)
            same = type(entrant.player) is type(real) and entrant.weights_hash == real.weights_hash
            return level if same else None
    return None


def _scale_to_rate_on(game: str | Game, player: Spec) -> str:
    if not isinstance(game, Game):
        one_of("the game", game, SCALES)
        name, options = SCALES[game]
        unsized = game == name and "size" in options
        if not (size := unsized and getattr(load_player(player, name), "size", None)):
            return game
        game = make_game(name, size=size)
    if scale := scale_for(game):
        return scale
    known = " and ".join(map(_as_settings, FORMATS[game.name].scales.values()))
    raise UsageError(
        f"the ladder has no ratings for this game ({_as_settings(game.options):.100}), only for "
        f"{known}, from the first move and with other options at their defaults: "
        "use benchmark or tournament"
    )


def _as_settings(options: Mapping[str, object]) -> str:
    return ",".join(f"{key}={value}" for key, value in options.items())
