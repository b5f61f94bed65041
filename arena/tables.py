"""The released import path of `benchmark_table`."""

from quintaquark.arena.report.tables import benchmark_table

__all__ = ["benchmark_table"]
