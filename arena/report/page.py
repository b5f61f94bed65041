"""The report of a tournament or a benchmark: one HTML file that needs nothing else."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import jinja2

from quintaquark.arena.formats import TextTable, percent
from quintaquark.arena.match import slowness
from quintaquark.arena.mistakes import AnalysisResult, GameAnalysis
from quintaquark.arena.report import plots
from quintaquark.arena.results import (
    BenchmarkResult,
    Diagnosis,
    diagnosis_tables,
    scores_table,
    short_name,
)
from quintaquark.arena.tournament_results import (
    TournamentResult,
    cross_table,
    matches_table,
    ratings_table,
)
from quintaquark.baselines.builtin import SKILLS, tactic_names
from quintaquark.baselines.judge import KINDS, Judge
from quintaquark.common.files import PathLike, printable
from quintaquark.games.analysis import EVENTS
from quintaquark.games.html import GameView, board_html
from quintaquark.games.records import Record

#: Finds the deciding move of each game that is shown. It is `analyse`'s default, so they agree.
JUDGE = "champion"
#: Judging a longer game would hold up the report for many seconds.
MAX_JUDGED_PLIES = 1000
#: How many players have their games and curves shown.
_FEATURED = 4

#: Each player's quickest win over each other, by the names of winner and loser.
Wins = Mapping[tuple[str, str], Record]
#: A title, a record and the side that it is shown for, by the game's index in its file.
Shown = dict[int, tuple[str, Record, int]]


def report_page(result: TournamentResult, quickest_wins: Wins, file: PathLike) -> str:
    """A tournament's report. `file` holds its games."""
    ranking = [rating.player for rating in result.ratings]
    # A user's own players are what the reader came for.
    featured = sorted(ranking, key=lambda name: name in SKILLS)[:_FEATURED]
    shown: Shown = {}
    for player in featured:
        for title, record in _picks(player, ranking, quickest_wins):
            shown.setdefault(_index(result, record), (title, record, record.players.index(player)))
    return _page(
        result,
        {name: result.diagnosis[name] for name in ranking},
        featured,
        shown,
        file,
        title=f"{result.game.title()} tournament",
        hashes={rating.player: rating.weights_hash for rating in result.ratings},
        ratings=ratings_table(result),
        ratings_plot=plots.ratings(result),
        cross=cross_table(result),
        matches=matches_table(result),
        learning=plots.learning_curves(ranking, result.ratings),
    )


def benchmark_page(
    result: BenchmarkResult,
    diagnosis: Diagnosis,
    games: Mapping[int, Record],
    record: PathLike | None = None,
) -> str:
    """One player's report. `games` are those to show, by their index in the file `record`."""
    shown: Shown = {}
    # The player has side 0 in the games of even index. Its losses come first.
    for index in sorted(games, key=lambda k: (games[k].winner == k % 2, slowness(games[k]))):
        game = games[index]
        outcome = "a win" if game.winner == index % 2 else "a loss"
        shown[index] = f"{outcome} as {game.replay().side_names[index % 2]}", game, index % 2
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
    judged = _judged(shown)
    kinds = {mistake.kind for one in judged.values() for mistake in one.mistakes}
    meanings = {kind: meaning for kind, meaning in KINDS[result.game].items() if kind in kinds}
    return templates.get_template("report.html").render(
        result=result,
        players=list(diagnoses),
        diagnoses=diagnosis_tables(diagnoses),
        tactics=_tactics_table(diagnoses, tactic_names(result.game)),
        material=plots.material({name: diagnoses[name] for name in featured}, result.game),
        board=shown and board_html(_views(shown, judged), whole_page=True),
        shown=len(shown),
        deciding=AnalysisResult(tuple(judged.values())).deciding_tables(),
        meanings=meanings | EVENTS[result.game],
        max_judged=MAX_JUDGED_PLIES,
        file=file and shlex.quote(str(file)),
        **parts,
    )


def _tactics_table(players: Mapping[str, Diagnosis], order: Iterable[str]) -> TextTable:
    met = {name: one.opponent_tactics for name, one in players.items() if one.opponent_tactics}
    used = [tactic for tactic in order if any(tactic in counts for counts in met.values())]
    rows = [
        [
            short_name(name),
            *(percent(counts.get(tactic, 0) / sum(counts.values())) for tactic in used),
        ]
        for name, counts in met.items()
    ]
    return TextTable("Tactics of the classic opponents", ["Against", *used], rows)


def _picks(player: str, ranking: Sequence[str], wins: Wins) -> Iterator[tuple[str, Record]]:
    """A player's quickest loss, and its quickest win over the best player that it beat."""
    name = short_name(player)
    if winners := [other for other in ranking if (other, player) in wins]:
        winner = min(winners, key=lambda other: slowness(wins[other, player]))
        yield f"{name}: the quickest loss, to {short_name(winner)}", wins[winner, player]
    if beaten := [other for other in ranking if (player, other) in wins]:
        yield f"{name}: a win against {short_name(beaten[0])}", wins[player, beaten[0]]


def _index(result: TournamentResult, record: Record) -> int:
    """A game's place in the tournament's file, which holds the matches one after another."""
    pairings = [{match.player, match.against} for match in result.matches]
    earlier = result.matches[: pairings.index(set(record.players))]
    return sum(match.games for match in earlier) + int(record.tags["Round"]) - 1


def _judged(shown: Shown) -> dict[int, GameAnalysis]:
    judge, judged = None, {}
    for index, (_, record, _) in shown.items():
        # A forfeit is its own deciding move.
        if record.ending != "illegal" and len(record.moves) <= MAX_JUDGED_PLIES:
            judge = judge or Judge(JUDGE, record.replay())
            judged[index] = GameAnalysis(index, record, judge.analyse(record))
    return judged


def _views(shown: Shown, judged: Mapping[int, GameAnalysis]) -> list[GameView]:
    analyses = {index: one.analysis for index, one in judged.items()}
    return [
        GameView(record, analyses.get(index), title=f"Index {index} · {title}", side=side)
        for index, (title, record, side) in shown.items()
    ]
