"""Matches, statistics, ratings and reports."""

from quintaquark.arena.benchmarking import benchmark
from quintaquark.arena.results import BenchmarkResult

__all__ = ["BenchmarkResult", "benchmark"]
