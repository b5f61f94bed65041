"""Writing Pente PGN as Pente.org does."""

import re
from collections.abc import Iterable, Iterator

from quintaquark.games import UsageError
from quintaquark.games.records.pgn_tags import format_tag, tags_of
from quintaquark.games.records.record import Record

_WIDTH = 80


def format_record(record: Record) -> str:
    if record.game != "quinta":
        raise UsageError(f"PGN holds Quinta alone: write games of {record.game} to a .jsonl file")
    header = [format_tag(name, value) for name, value in tags_of(record).items()]
    return "\n".join([*header, "", *_wrapped(_words(record)), "", ""])


def _words(record: Record) -> Iterator[str]:
    for ply, move in enumerate(record.moves):
        yield move if ply % 2 else f"{ply // 2 + 1}. {move}"
        if record.tactics and (tactic := record.tactics[ply]):
            yield "{[%tactic " + re.sub(r"[^\w -]", "_", tactic) + "]}"
    yield record.result


def _wrapped(words: Iterable[str]) -> Iterator[str]:
    line = ""
    for word in words:
        if line and len(line) + len(word) >= _WIDTH:
            yield line
            line = ""
        line += f" {word}" if line else word
    yield line
