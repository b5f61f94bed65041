"""The report of a tournament or a benchmark: one HTML file that needs nothing else."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jinja2

from quintaquark.arena.analyse import GameAnalysis, deciding_tables
from quintaquark.arena.formats import TextTable, percent
from quintaquark.arena.match import Match
from quintaquark.arena.report import plots
from quintaquark.arena.results import (
    BenchmarkResult,
    Diagnosis,
    diagnosis_tables,
    scores_table,
    short_name,
)
from quintaquark.arena.tally import Tally, by_length
from quintaquark.arena.tournament_results import (
    TournamentResult,
    cross_table,
    matches_table,
    ratings_table,
)
from quintaquark.baselines.builtin import SKILLS, tactic_names
from quintaquark.baselines.judge import KINDS, Judge
from quintaquark.common.files import PathLike, printable
from quintaquark.games import GAMES
from quintaquark.games.analysis import EVENTS
from quintaquark.games.html import GameView, board_html
from quintaquark.games.records import Record

#: Finds the deciding move of each game that is shown. It is `analyse`'s default, so they agree.
JUDGE = "champion"
#: Judging a longer game would hold up the report for many seconds.
MAX_JUDGED_PLIES = 1000
#: How many players have their games and curves shown.
_FEATURED = 4

#: A title, a record and the side that it is shown for, by the game's index in its file.
Shown = dict[int, tuple[str, Record, int]]


def report_page(result: TournamentResult, matches: Sequence[Match], file: PathLike) -> str:
    """A tournament's report. `file` holds its games, one match after another."""
    ranking = [rating.player for rating in result.ratings]
    # By winner and loser, the quickest win with its index in the file.
    wins: dict[tuple[str, ...], tuple[int, Record]] = {}
    for number, tally in enumerate(match.tally for match in matches):
        for names, totals in zip((tally.names, tally.names[::-1]), tally.diagnostics, strict=True):
            for record in totals.quickest_wins[:1]:
                wins[names] = number * len(tally) + _number_of(record), record
    # A user's own players are what the reader came for.
    featured = sorted(ranking, key=lambda name: name in SKILLS)[:_FEATURED]
    shown: Shown = {}
    for player in featured:
        picks = {}
        if winners := [other for other in ranking if (other, player) in wins]:
            winner = min(winners, key=lambda other: by_length(wins[other, player][1]))
            picks[f"the quickest loss, to {short_name(winner)}"] = wins[winner, player]
        if beaten := [other for other in ranking if (player, other) in wins]:
            picks[f"a win against {short_name(beaten[0])}"] = wins[player, beaten[0]]
        for title, (index, record) in picks.items():
            side = record.players.index(player)
            shown.setdefault(index, (f"{short_name(player)}: {title}", record, side))
    return _page(
        result,
        {name: result.diagnosis[name] for name in ranking},
        featured,
        shown,
        file,
        title=f"{result.game.title()} tournament",
        hashes={rating.player: rating.weights_hash for rating in result.ratings},
        ratings=ratings_table(result),
        ratings_plot=plots.elo_ranking(result),
        cross=cross_table(result),
        matches=matches_table(result),
        learning=plots.learning_curves(ranking, result.ratings),
    )


def benchmark_page(
    result: BenchmarkResult, diagnosis: Diagnosis, tally: Tally, record: PathLike | None
) -> str:
    """One player's report, with its quickest losses and its quickest win. `record` holds them."""
    wins, losses = (totals.quickest_wins for totals in tally.diagnostics)
    shown: Shown = {}
    for outcome, games in {"a loss": losses, "a win": wins[:1]}.items():
        for game in games:
            side = (index := _number_of(game)) % 2
            shown[index] = f"{outcome} as {GAMES[game.game].side_names[side]}", game, side
    return _page(
        result,
        {result.player: diagnosis},
        [result.player],
        shown,
        record,
        title=f"{short_name(result.player)} against {short_name(result.against)}",
        hashes={result.player: result.weights_hash, result.against: result.against_weights_hash},
        scores=scores_table([result]),
        learning=plots.learning_curves([result.player], []),
    )


def _page(
    result: BenchmarkResult | TournamentResult,
    diagnoses: Mapping[str, Diagnosis],
    featured: Sequence[str],
    shown: Shown,
    file: PathLike | None,
    **parts: Any,
) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["printable"] = printable
    judged, views, judge = {}, [], None
    for index, (title, record, side) in shown.items():
        analysis = None
        # A forfeit is its own deciding move.
        if record.ending != "illegal" and len(record.moves) <= MAX_JUDGED_PLIES:
            judge = judge or Judge(JUDGE, record.replay())
            judged[index] = GameAnalysis(index, record, analysis := judge.analyse(record))
        views.append(GameView(record, analysis, title=f"Index {index} · {title}", side=side))
    kinds = {mistake.kind for one in judged.values() for mistake in one.mistakes}
    meanings = {kind: meaning for kind, meaning in KINDS[result.game].items() if kind in kinds}
    return templates.get_template("report.html").render(
        result=result,
        players=list(diagnoses),
        diagnoses=diagnosis_tables(diagnoses),
        tactics=_tactics_table(diagnoses, tactic_names(result.game)),
        material=plots.material({name: diagnoses[name] for name in featured}, result.game),
        board=shown and board_html(views, whole_page=True),
        shown=len(shown),
        deciding=deciding_tables(list(judged.values())),
        meanings=meanings | EVENTS[result.game],
        max_judged=MAX_JUDGED_PLIES,
        file=file and shlex.quote(str(file)),
        **parts,
    )


def _tactics_table(players: Mapping[str, Diagnosis], order: Iterable[str]) -> TextTable:
    met = {name: Counter(one.opponent_tactics) for name, one in players.items()}
    used = [tactic for tactic in order if any(tactic in counts for counts in met.values())]
    rows = [
        [short_name(name), *(percent(counts[tactic] / counts.total()) for tactic in used)]
        for name, counts in met.items()
        if counts
    ]
    return TextTable("Tactics of the classic opponents", ["Against", *used], rows)


def _number_of(record: Record) -> int:
    """A game's number in its match, from 0."""
    return int(record.tags["Round"]) - 1
