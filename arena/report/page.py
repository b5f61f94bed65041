"""The report: one HTML file that needs nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from quintaquark.arena.report import spreadsheets
from quintaquark.arena.report.plots import plots_of
from quintaquark.arena.report.tables import (
    cross_sheet,
    diagnosis_sheets,
    forfeit_lines,
    matches_sheet,
    ratings_sheet,
    short_name,
    tactics_sheet,
)
from quintaquark.arena.results import TournamentResult
from quintaquark.arena.standings import slowness
from quintaquark.arena.tournament_folder import DIAGNOSIS, MATCHES, RATINGS, REPORT, RESULTS
from quintaquark.baselines.builtin import SKILLS, tactic_names
from quintaquark.common.files import write_text
from quintaquark.common.text import printable
from quintaquark.games import Game
from quintaquark.games.analysis import blunders
from quintaquark.games.records import Record

Wins = Mapping[tuple[str, str], Record]
#: How many players have their games and curves shown.
_FEATURED = 4


def report_page(result: TournamentResult, quickest_wins: Wins) -> str:
    ranking = [rating.player for rating in result.ratings]
    # A user's own players are what the reader came for.
    featured = sorted(ranking, key=lambda name: name in SKILLS)[:_FEATURED]
    diagnoses = {name: result.diagnosis[name] for name in ranking}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["printable"] = printable
    return templates.get_template("report.html").render(
        result=result,
        ranking=ranking,
        ratings=ratings_sheet(result),
        cross=cross_sheet(result),
        matches=matches_sheet(result),
        diagnoses=diagnosis_sheets(diagnoses),
        tactics=tactics_sheet(diagnoses, tactic_names(result.game)),
        forfeits=forfeit_lines(result.matches),
        plots=plots_of(result, featured),
        games=showcase(featured, ranking, quickest_wins),
    )


# A few games to step through, as data for the report's script.


_EMPTY, _LETTERS = ".", "abcdefghijklmnopABCDEFGHIJKLMNOP"


def showcase(featured: Sequence[str], ranking: Sequence[str], wins: Wins) -> list[dict[str, Any]]:
    """Each featured player's win over the best player that it beat, and its quickest loss."""
    titles: dict[tuple[str, str], str] = {}
    for player in featured:
        for key, title in _picks(player, ranking, wins):
            titles.setdefault(key, title)
    return [_shown(title, wins[key]) for key, title in titles.items()]


def _picks(
    player: str, ranking: Sequence[str], wins: Wins
) -> Iterator[tuple[tuple[str, str], str]]:
    if beaten := [other for other in ranking if (player, other) in wins]:
        yield (player, beaten[0]), f"{short_name(player)}: a win against {short_name(beaten[0])}"
    if lost := [(other, player) for other in ranking if (other, player) in wins]:
        key = min(lost, key=lambda key: slowness(wins[key]))
        yield key, f"{short_name(player)}: the quickest loss, to {short_name(key[0])}"


def _shown(title: str, record: Record) -> dict[str, Any]:
    game = record.replay()
    slips: dict[int, list[str]] = {}
    for ply, kind in blunders(game):
        slips.setdefault(ply, []).append(kind)
    positions = [game.at(ply) for ply in range(game.plies + 1)]
    captions = ["The start"]
    for ply, before in enumerate(positions[:-1]):
        dealt = ply < record.opening_plies
        notes = ["opening"] if dealt else [record.tactics[ply], *slips.get(ply, ())]
        captions.append(" · ".join([game.side_names[before.mover], *filter(None, notes)]))
    captions[-1] += f" · {game.status()}"
    if "Forfeit" in record.tags:
        captions[-1] += f" · {record.tags['Forfeit']}"
    return {
        "title": printable(title),
        "game": game.name,
        "sides": [
            printable(f"{side}: {short_name(name)}")
            for side, name in zip(game.side_names, record.players, strict=True)
        ],
        "unit": game.capture_unit,
        "opening": record.opening_plies,
        "boards": [_squares(position) for position in positions],
        "captures": [position.captures for position in positions],
        "captions": captions,
    }


def _squares(game: Game) -> str:
    """A letter for each piece: 16 × side + 4 × log2(strength) + facing, in `_LETTERS`."""
    board = game.board
    strength = np.log2(np.maximum(abs(board), 1)).astype(np.int64)
    codes = 16 * (board < 0) + 4 * strength + getattr(game, "facings", 0)
    return "".join(np.where(board, np.array(list(_LETTERS))[codes], _EMPTY).flat)


# What a tournament leaves for people and spreadsheets: JSON, CSV and one HTML file.


def publish(
    path: Path, result: TournamentResult, quickest_wins: Mapping[tuple[str, str], Record]
) -> None:
    write_text(path / RESULTS, result.to_json())
    write_text(path / RATINGS, spreadsheets.ratings(result))
    write_text(path / MATCHES, spreadsheets.matches(result))
    write_text(path / DIAGNOSIS, spreadsheets.diagnosis(result))
    write_text(path / REPORT, report_page(result, quickest_wins))
