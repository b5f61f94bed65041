"""Rating one player on the ladder's scales, which everyone shares."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from quintaquark.arena.conditions import MATCH_DEFAULTS, SCALES, Conditions, even_games
from quintaquark.arena.formats import TextTable, elo_range, elo_text, percent
from quintaquark.arena.match import Clock, Match, MatchRunner, Progress, Round, name_of
from quintaquark.arena.methods import SeedRating
from quintaquark.arena.results import (
    FORFEIT_TOLERANCE,
    IN_A_RATING,
    EloEstimate,
    MatchResult,
    Result,
    Setting,
    forfeit_warnings,
    statements_of,
)
from quintaquark.arena.stats.elo import ELO_PER_LOGIT, expected_score
from quintaquark.arena.stats.performance import (
    AIM_BELOW,
    ROUND,
    STRIDE,
    PairsByLevel,
    Schedule,
    fit_player,
    performance_rating,
)
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.ladder import NAME, RUNGS, ratings
from quintaquark.baselines.specs import Spec, load_player, split_spec
from quintaquark.common.errors import one_of, whole_number
from quintaquark.common.files import PathLike
from quintaquark.distributed import connected
from quintaquark.games import Game, UsageError, make_game

#: Every player meets these, since agents that train against them learn their blind spots.
CLASSIC = "novice", "advanced"
#: The default for the most games, and for the half-width in Elo of an interval that is enough.
MOST_GAMES, PRECISION = 2000, 50
#: The rounds of `estimate_elo`, each against two rungs.
_QUICK_ROUNDS = 4


class RungResult(MatchResult):
    level: int
    against_elo: float
    #: The score that the player's rating predicts against this rung.
    expected_score: float | None


class LadderRating(EloEstimate, Setting, Result):
    """A player's `elo` on one of the ladder's scales, with a 95% `interval`."""

    ladder: str
    scale: str
    player: str
    weights_hash: str | None
    #: Set where the whole interval lies beyond an end of the ladder.
    off_ladder: Literal["above", "below"] | None
    #: Where the results fit no single rating, the rung that is most out of line.
    misfit: str | None
    games: int
    #: The half-width that was asked of the interval.
    precision: int | None = None
    #: Whether the games ran out before the long match against a weak rung was over.
    unchecked: bool = False
    distinct_openings: int
    seconds_per_move: float
    #: By level.
    matches: list[RungResult]

    def _warnings(self) -> Iterator[str]:
        yield from forfeit_warnings(self.matches, IN_A_RATING)
        if self.off_ladder:
            yield (
                f"{self.player} lies {self.off_ladder} the ladder, so its rating is an "
                "extrapolation from the last rung."
            )
        for match in self.matches:
            if match.against == self.misfit and match.expected_score is not None:
                yield (
                    f"The results fit no single rating: {self.player} scored "
                    f"{percent(match.score)} against {match.against}, where its Elo predicts "
                    f"{percent(match.expected_score)}. That Elo sums up its scores against "
                    f"{len(self.matches)} rungs, and may predict one match poorly."
                )
        if self.interval and self.precision and round(np.ptp(self.interval) / 2) > self.precision:
            yield f"The games ran out before {self.player}'s interval was within ±{self.precision}."
        if self.interval and self.unchecked:
            yield (
                f"The games ran out before {self.player}'s long match against a weak rung was "
                "over. If it throws away a few games in a hundred, its Elo is too high."
            )

    def _tables(self) -> list[TextTable]:
        rows = [
            [
                match.against,
                str(match.level),
                elo_text(match.against_elo),
                match.won_drawn_lost,
                percent(match.score),
                "·" if match.expected_score is None else percent(match.expected_score),
            ]
            for match in self.matches
        ]
        rating = f"Elo {elo_text(self.elo)}, 95% interval {elo_range(self.interval)}"
        title = f"{self.player}: {'no rating' if self.elo is None else rating}"
        notes = [
            f"Scale {self.scale} of {self.ladder}, with Advanced at 1000; {self.games} games "
            f"from {self.distinct_openings} distinct openings."
        ]
        header = ["Against", "Level", "Elo", "W–D–L", "Score", "Expected"]
        return [TextTable(title, header, rows, notes)]


def seed_rating(rating: LadderRating) -> SeedRating | None:
    """A rating for a comparison of methods, or None if the player forfeited too often for one."""
    if rating.elo is None or rating.interval is None:
        return None
    expected = expected_score(rating.elo - np.array([one.against_elo for one in rating.matches]))
    information = np.dot([one.games for one in rating.matches], expected * (1 - expected))
    error = round(ELO_PER_LOGIT / math.sqrt(information), 1)
    return SeedRating(elo=rating.elo, interval=rating.interval, error=error)


def rate(
    game: str | Game,
    player: Spec,
    games: int = MOST_GAMES,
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
    games = even_games(whole_number("games", games, len(CLASSIC) * ROUND))
    precision = whole_number("precision", precision, 25)
    scale = _scale_to_rate_on(game, player)
    conditions = scale_conditions(scale, seed)
    entrant = Entrant(player, conditions.start)
    with connected(workers, ray_address) as cluster:
        runner = MatchRunner(conditions, [entrant], cluster, progress, games)
        return play_rungs(scale, runner, entrant, games, precision, record)


def play_rungs(
    scale: str,
    runner: MatchRunner,
    entrant: Entrant,
    games: int = MOST_GAMES,
    precision: int = PRECISION,
    record: PathLike | None = None,
    earlier: Sequence[Match] = (),
) -> LadderRating:
    """Play the rounds of a rating. No opening is used twice, so the matches are independent.

    The player's `earlier` matches against rungs are no part of its rating. But if they fit no
    single rating, it is rated across the ladder: a few games might miss what they show.
    """
    conditions = runner.conditions
    rungs = RUNGS[conditions.start.name]
    schedule = Schedule(ratings(scale), [rungs.index(name) for name in CLASSIC], games, precision)
    levels = ((level_of(one.entrants[1], conditions.start.name), one) for one in earlier)
    known = _clean_pairs({level: match for level, match in levels if level is not None})
    schedule.checked = bool(known)
    schedule.uneven = bool(known) and fit_player(schedule.ladder, known).misfit is not None
    matches = _RungMatches(conditions, entrant)

    def rounds() -> Iterator[Round]:
        while matches.forfeits <= FORFEIT_TOLERANCE * games and (
            due := schedule.next_round(_clean_pairs(matches), matches.games)
        ):
            yield matches.round(due)

    runner.play(rounds(), record)
    return _rating(scale, schedule, matches)


def _clean_pairs(matches: Mapping[int, Match]) -> PairsByLevel:
    """A rating leaves out the pairs with a forfeit."""
    pairs = {level: match.tally.clean_pairs for level, match in matches.items()}
    return {level: counts for level, counts in pairs.items() if any(counts)}


class _RungMatches(dict[int, Match]):
    """One player's matches, by the level of the rung."""

    def __init__(self, conditions: Conditions, entrant: Entrant) -> None:
        self.conditions, self.entrant, self.clock, self.games = conditions, entrant, Clock(), 0

    def __missing__(self, level: int) -> Match:
        start = self.conditions.start
        entrants = self.entrant, Entrant(RUNGS[start.name][level], start)
        self[level] = Match(self.conditions, entrants, (self.clock, Clock()))
        return self[level]

    def round(self, due: Mapping[int, int]) -> Round:
        """So many games against each level, from openings that none has had."""
        matches = []
        for level, count in due.items():
            matches.append((self[level], range(self.games, self.games + count)))
            self.games += count
        return matches

    @property
    def forfeits(self) -> int:
        return sum(match.tally.forfeited for match in self.values())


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
    matches = _RungMatches(conditions, Entrant(player, conditions.start))
    elo = ladder[RUNGS[conditions.start.name].index(CLASSIC[0])] if near is None else near
    runner, aim, pairs = MatchRunner(conditions), elo, max(1, games // (4 * _QUICK_ROUNDS))
    for _ in range(_QUICK_ROUNDS):
        levels = np.abs(ladder - aim + AIM_BELOW).argsort()[:2].tolist()
        runner.play([matches.round(dict.fromkeys(levels, 2 * pairs))])
        results = [(ladder[k], score) for k in matches for score in matches[k].tally.scores.flat]
        elo = performance_rating(results, prior=np.clip(elo, ladder[0], ladder[-1]))
        aim = min(elo, ladder[max(matches)] + STRIDE)
    return elo


def _rating(scale: str, schedule: Schedule, matches: _RungMatches) -> LadderRating:
    ladder, entrant = schedule.ladder, matches.entrant
    tallies = {level: matches[level].tally for level in sorted(matches)}
    elo = interval = misfit = None
    beyond: Literal["above", "below"] | None = None
    if matches.forfeits <= FORFEIT_TOLERANCE * matches.games:
        fit = schedule.rating(_clean_pairs(matches))
        elo, interval = round(fit.elo, 1), (round(fit.interval[0], 1), round(fit.interval[1], 1))
        if interval[0] > ladder[-1] or interval[1] < ladder[0]:
            beyond = "above" if elo > ladder[-1] else "below"
        misfit = None if fit.misfit is None else tallies[fit.misfit].names[1]
    return LadderRating(
        **matches.conditions.setting,
        statements=statements_of([entrant]),
        ladder=NAME,
        scale=scale,
        player=name_of(entrant),
        weights_hash=entrant.weights_hash,
        elo=elo,
        interval=interval,
        off_ladder=beyond,
        misfit=misfit,
        games=matches.games,
        precision=schedule.precision,
        unchecked=not (schedule.checked or schedule.uneven),
        distinct_openings=len(set().union(*(one.opening_ids for one in tallies.values()))),
        seconds_per_move=matches.clock.per_move,
        matches=[
            RungResult(
                **dict(tally.result()),
                level=level,
                against_elo=ladder[level],
                expected_score=None if elo is None else expected_score(elo - ladder[level]),
            )
            for level, tally in tallies.items()
        ],
    )


def scale_conditions(scale: str, seed: int = 0, *, training: bool = False) -> Conditions:
    """The conditions under which the ladder's ratings on a scale were measured."""
    game, options = SCALES[scale]
    start, book = make_game(game, **options), MATCH_DEFAULTS[game].book
    return Conditions.of(start, seed, openings=book, training=training).endless()


def scale_like(game: Game) -> str | None:
    """The scale on which to rate an agent that trains at `game`, if any.

    It has the game's board, number of pieces and rules. Its starts and turn limit may differ.
    """

    def measures(one: Game) -> tuple[object, ...]:
        board = one.at(0).board
        return one.name, board.shape, np.count_nonzero(board), one.options.get("tournament_rule")

    rated = {measures(make_game(name, **options)): key for key, (name, options) in SCALES.items()}
    return rated.get(measures(game))


def scale_of(conditions: Conditions) -> str | None:
    """The scale whose ratings hold under these conditions, if any."""
    given: dict[str, Any] = conditions.setting | {"seed": 0}
    given["options"].pop("layouts", None)  # it limits the starts of training alone
    scales = (scale for scale, (game, _) in SCALES.items() if game == conditions.start.name)
    return next((scale for scale in scales if scale_conditions(scale).setting == given), None)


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
    if scale := scale_of(Conditions.of(game, openings=None)):
        return scale
    known = " and ".join(_as_settings(own) for name, own in SCALES.values() if name == game.name)
    raise UsageError(
        f"the ladder has no ratings for this game ({_as_settings(game.options):.100}), only for "
        f"{known}, from the first move and with other options at their defaults: "
        "use benchmark or tournament"
    )


def _as_settings(options: Mapping[str, object]) -> str:
    return ",".join(f"{key}={value}" for key, value in options.items())
