"""Judging players: matches, ratings, statistics and reports."""

from quintaquark.arena.analyse import analyse
from quintaquark.arena.benchmark import benchmark
from quintaquark.arena.compare import Comparison, compare
from quintaquark.arena.datasets import collect
from quintaquark.arena.ladder import LadderRating, rate
from quintaquark.arena.mistakes import AnalysisResult, GameAnalysis
from quintaquark.arena.puzzles import puzzles
from quintaquark.arena.results import BenchmarkResult
from quintaquark.arena.suites import SuiteResult, run_suite
from quintaquark.arena.tournament import tournament
from quintaquark.arena.tournament_results import TournamentResult

__all__ = [
    "AnalysisResult",
    "BenchmarkResult",
    "Comparison",
    "GameAnalysis",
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
