"""Judging players: matches, ratings, statistics and reports."""

from quintaquark.arena.analysis import AnalysisResult, GameAnalysis, analyse
from quintaquark.arena.benchmark import benchmark
from quintaquark.arena.compare import compare
from quintaquark.arena.datasets import collect
from quintaquark.arena.ladder import rate
from quintaquark.arena.puzzles import puzzles
from quintaquark.arena.results import (
    BenchmarkResult,
    Comparison,
    LadderRating,
    SuiteResult,
    TournamentResult,
)
from quintaquark.arena.suites import run_suite
from quintaquark.arena.tournament import tournament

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
