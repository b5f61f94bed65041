"""Recorded games: JSON Lines for both games, and Pente PGN."""

from quintaquark.games.records.files import append_record, read_records, write_records
from quintaquark.games.records.record import Record

__all__ = ["Record", "append_record", "read_records", "write_records"]
