"""Records as JSON Lines: one game a line."""

import contextlib
import re
from collections.abc import Iterable, Iterator

from quintaquark.common.files import MAX_LINE
from quintaquark.common.validation import parse_json, validated
from quintaquark.games import UsageError
from quintaquark.games.records.record import FORMAT, BadGame, ParsedGame, ParseResult, Record

OPENING = re.compile(r'\s*\{\s*"\w+"\s*:')


def format_record(record: Record) -> str:
    line = record.model_dump_json() + "\n"
    if len(line) > MAX_LINE:
        raise UsageError(f"a record may take {MAX_LINE:,} characters at most: shorten its tags")
    return line


def is_torn(line: str) -> bool:
    """Whether `line` is the start of a record whose writing was interrupted."""
    # A file system may also leave zeros where the data never arrived.
    text = line.rstrip("\0")
    if line.endswith("\n") or text[:1] not in ("", "{"):
        return False
    try:
        parse_json(text)
    except ValueError as error:
        return "EOF while parsing" in str(error)
    return False


def parse(lines: Iterable[str]) -> Iterator[ParseResult]:
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            yield parse_line(line)
        except UsageError as error:
            yield BadGame(number, str(error), is_torn(line))


def parse_line(line: str) -> ParsedGame:
    fields = None
    with contextlib.suppress(ValueError):
        fields = parse_json(line)
    if not isinstance(fields, dict):
        raise UsageError("not a record: each line must be one whole JSON object")
    record = validated(Record, fields, "the record", FORMAT)
    game = record.replay()
    if game.over:  # a typed record may leave its result to the moves
        record = record.model_copy(update={"winner": game.winner, "ending": game.ending})
    return ParsedGame(record, game)
