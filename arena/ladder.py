"""Rating one player on the ladder's scales, which everyone shares."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from quintaquark.arena.benchmark import Progress, play_out
from quintaquark.arena.conditions import FORMATS, Conditions, even_games, start_of
from quintaquark.arena.match import Clock, Match, Played, Tally, name_of
from quintaquark.arena.results import FORFEIT_TOLERANCE, LadderRating, OffLadder, RungResult
from quintaquark.arena.runner import MatchRunner
from quintaquark.arena.stats.elo import expected_score
from quintaquark.arena.stats.performance import Performance, fit_player
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.ladder import NAME, RUNGS, ratings
from quintaquark.baselines.registry import Spec, load_player, split_spec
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
_THRIFT = 40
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
            game object with the options of one. For a network that was trained on 9×9, "quinta"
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
    rungs, ladder = RUNGS[conditions.start.name], ratings(scale)
    games = min(games, 2 * len(conditions.book.lines)) if conditions.book else games
    runner, clock = MatchRunner(conditions, [entrant], cluster), Clock()
    matches: dict[int, Match] = {}
    tallies: dict[int, Tally] = {}

    def rounds() -> Iterator[tuple[Match, Played]]:
        planned, due = 0, dict.fromkeys(map(rungs.index, CLASSIC), _ROUND)
        while due:
            chunks: list[tuple[Match, range]] = []
            for level, count in due.items():
                if level not in matches and planned < games:
                    players = entrant, Entrant(rungs[level], conditions.start)
                    matches[level] = Match(conditions, players, (clock, Clock()))
                    tallies[level] = Tally(conditions, matches[level].names)
                if (stop := min(planned + count, games)) > planned:
                    chunks += [
                        (matches[level], one) for one in matches[level].chunks(stop, planned)
                    ]
                    planned = stop
            with contextlib.closing(runner.play(chunks)) as finished:
                for match, chunk in finished:
                    tally = next(tallies[level] for level in matches if matches[level] is match)
                    for played in chunk:
                        tally.add(played)
                        yield match, played
                    if progress:
                        progress(sum(map(len, tallies.values())), games)
            if planned == games or _forfeits(tallies) > FORFEIT_TOLERANCE * games:
                return
            due = next_round(ladder, {level: tallies[level].pairs for level in tallies}, precision)

    play_out(rounds(), record)
    return _rating(scale, conditions, entrant, dict(sorted(tallies.items())), clock)


def next_round(ladder: Sequence[float], pairs: PairsByLevel, precision: float) -> dict[int, int]:
    """By level, how many games to play next: none once the rating is known well enough."""
    fit, met = fit_on(ladder, pairs), [ladder[level] for level in pairs]
    aim = float(np.clip(fit.elo, min(met) - _STRIDE, max(met) + _STRIDE))
    nearest = min(range(len(ladder)), key=lambda level: abs(ladder[level] - aim))
    if nearest not in pairs:
        return {nearest: _PROBE}
    if off_ladder(ladder, fit):
        return {nearest: _ROUND} if 2 * sum(pairs[nearest]) < _GAMES_OFF_LADDER else {}
    if fit.interval[1] - fit.interval[0] <= 2 * precision:
        return {}
    others = [k for k, elo in enumerate(ladder) if k != nearest and abs(elo - fit.elo) <= _NEAR]
    others.sort(key=lambda level: abs(ladder[level] - fit.elo + _THRIFT))
    return dict.fromkeys([nearest, *others][:_RUNGS_A_ROUND], _ROUND)


def fit_on(ladder: Sequence[float], pairs: PairsByLevel) -> Performance:
    opponents = [ladder[level] for level in pairs]
    return fit_player(opponents, list(pairs.values()), (min(ladder), max(ladder)))


def off_ladder(ladder: Sequence[float], fit: Performance) -> OffLadder | None:
    low, high = fit.interval
    return "above" if low > max(ladder) else "below" if high < min(ladder) else None


def _forfeits(tallies: Mapping[int, Tally]) -> int:
    return sum(tally.forfeited for tally in tallies.values())


def _rating(
    scale: str, conditions: Conditions, entrant: Entrant, tallies: Mapping[int, Tally], clock: Clock
) -> LadderRating:
    ladder, games = ratings(scale), sum(map(len, tallies.values()))
    elo = interval = beyond = misfit = None
    if _forfeits(tallies) <= FORFEIT_TOLERANCE * games:
        fit = fit_on(ladder, {level: _unforfeited(tally) for level, tally in tallies.items()})
        low, high = (round(fit.elo + fit.stretch * (end - fit.elo), 1) for end in fit.interval)
        elo, interval, beyond = round(fit.elo, 1), (low, high), off_ladder(ladder, fit)
        misfit = None if fit.misfit is None else list(tallies.values())[fit.misfit].names[1]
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


def scale_conditions(scale: str, seed: int = 0) -> Conditions:
    """The conditions under which the ladder's ratings on a scale were measured."""
    game, options = SCALES[scale]
    return Conditions.of(make_game(game, **options), seed, openings=FORMATS[game].book)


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
        size = getattr(load_player(player, name), "size", None)
        if game != name or not size or "size" not in options:
            return game
        game = make_game(name, size=size)
    if scale := scale_for(game):
        return scale
    known = " and for ".join(
        ",".join(f"{key}={value}" for key, value in options.items())
        for options in FORMATS[game.name].scales.values()
    )
    raise UsageError(
        f"the ladder has ratings only for {known}, from the first move and with the other options "
        "at their defaults: for any other game, use benchmark or tournament"
    )
