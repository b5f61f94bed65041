"""Whether one player is stronger than another, in as few games as it takes."""

from quintaquark.arena.benchmark import Progress, run_match, summarise
from quintaquark.arena.conditions import Conditions, even_games
from quintaquark.arena.match import Match, Tally
from quintaquark.arena.results import Comparison
from quintaquark.arena.stats.sprt import Sprt
from quintaquark.baselines.registry import Spec
from quintaquark.common.files import PathLike
from quintaquark.distributed import connected
from quintaquark.games import Game


def compare(
    game: str | Game,
    player: Spec,
    against: Spec,
    games: int = 20_000,
    seed: int = 0,
    record: PathLike | None = None,
    *,
    elo0: float = 0.0,
    elo1: float = 20.0,
    error: float = 0.05,
    opening_plies: int | None = None,
    openings: PathLike | None = None,
    progress: Progress | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
) -> Comparison:
    """Play `benchmark`'s games until a test decides between a lead of `elo0` and one of `elo1`.

    It stops undecided after `games`. `workers` and `ray_address` spread the games as in
    `tournament`.
    """
    games, test = even_games(games), Sprt(elo0, elo1, error)
    match = Match.of(Conditions.of(game, seed, opening_plies, openings), player, against)

    def decided(tally: Tally) -> bool:
        return test.verdict(tally.pairs) != "undecided"

    with connected(workers, ray_address) as cluster:
        tally = run_match(match, games, record, progress, cluster, decided)
    return Comparison(
        **dict(summarise(match, tally)),
        verdict=test.verdict(tally.pairs),
        llr=test.llr(tally.pairs),
        llr_bounds=test.bounds,
        elo0=elo0,
        elo1=elo1,
    )
