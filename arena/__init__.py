"""Judging players: matches, ratings, statistics and reports.

The classes are the results that can be stored. Each reads its JSON by `model_validate_json`.
"""

from quintaquark.arena.analyse import analyse
from quintaquark.arena.benchmark import Comparison, benchmark, compare
from quintaquark.arena.datasets import collect
from quintaquark.arena.ladder import LadderRating, rate
from quintaquark.arena.puzzles import puzzles
from quintaquark.arena.results import BenchmarkResult
from quintaquark.arena.suites import SuiteResult, run_suite
from quintaquark.arena.tournament import tournament
from quintaquark.arena.tournament_results import TournamentResult

__all__ = [
    "BenchmarkResult",
    "Comparison",
    "LadderRating",
    "SuiteResult",
    "TournamentResult",
    "analyse",
    "benchmark",
    "collect",
    "compare",
    "puzzles",
    "rate",
    "run_suite",
    "tournament",
]
