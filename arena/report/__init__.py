"""What a tournament leaves for people and spreadsheets: JSON, CSV and one HTML file."""

from collections.abc import Mapping
from pathlib import Path

from quintaquark.arena import folder
from quintaquark.arena.report import spreadsheets
from quintaquark.arena.report.page import report_page
from quintaquark.arena.results import TournamentResult
from quintaquark.games.files import write_text
from quintaquark.games.records import Record


def publish(
    path: Path, result: TournamentResult, quickest_wins: Mapping[tuple[str, str], Record]
) -> None:
    write_text(path / folder.RESULTS, result.to_json())
    write_text(path / folder.RATINGS, spreadsheets.ratings(result))
    write_text(path / folder.MATCHES, spreadsheets.matches(result))
    write_text(path / folder.DIAGNOSIS, spreadsheets.diagnosis(result))
    write_text(path / folder.REPORT, report_page(result, quickest_wins))
