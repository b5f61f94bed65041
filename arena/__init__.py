"""Matches, statistics, ratings and reports."""

from quintaquark.arena.benchmarking import benchmark
from quintaquark.arena.comparing import compare
from quintaquark.arena.datasets import collect
from quintaquark.arena.puzzling import puzzles
from quintaquark.arena.results import BenchmarkResult, Comparison, SuiteResult, TournamentResult
from quintaquark.arena.suites import run_suite
from quintaquark.arena.tournaments import tournament

__all__ = [
    "BenchmarkResult",
    "Comparison",
    "SuiteResult",
    "TournamentResult",
    "benchmark",
    "collect",
    "compare",
    "puzzles",
    "run_suite",
    "tournament",
]
