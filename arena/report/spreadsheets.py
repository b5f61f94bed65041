from quintaquark.arena.report.formats import csv_text

__all__ = ["csv_text"]
