"""The report: one HTML file that needs nothing else."""

import jinja2

from quintaquark.arena import sheets
from quintaquark.arena.report.plots import plots_of
from quintaquark.arena.report.showcase import Wins, showcase
from quintaquark.arena.results import TournamentResult
from quintaquark.arena.wording import forfeit_lines, printable
from quintaquark.baselines.builtin import SKILLS, tactic_names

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
        ratings=sheets.ratings_sheet(result),
        cross=sheets.cross_sheet(result),
        matches=sheets.matches_sheet(result),
        diagnoses=sheets.diagnosis_sheets(diagnoses),
        tactics=sheets.tactics_sheet(diagnoses, tactic_names(result.game)),
        forfeits=forfeit_lines(result.matches),
        plots=plots_of(result, featured),
        games=showcase(featured, ranking, quickest_wins),
    )
