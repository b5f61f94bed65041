"""Records as JSON Lines: one game a line."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from quintaquark.games import UsageError
from quintaquark.games.files import MAX_LINE
from quintaquark.games.records.findings import Bad, Finding, Sound
from quintaquark.games.records.record import FORMAT, Record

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
        from_json(text)
    except ValueError as error:
        return "EOF while parsing" in str(error)
    return False


def parse(lines: Iterable[str]) -> Iterator[Finding]:
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            yield parse_line(line)
        except UsageError as error:
            yield Bad(number, str(error), is_torn(line))


def parse_line(line: str) -> Sound:
    record = _validated(_fields(line))
    game = record.replay()
    if game.over:  # a typed record may leave its result to the moves
        record = record.model_copy(update={"winner": game.winner, "ending": game.ending})
    return Sound(record, game)


def _fields(line: str) -> dict[str, Any]:
    try:
        fields = from_json(line)
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise UsageError("not a record: each line must be one whole JSON object")
    if isinstance(version := fields.get("format"), int) and version > FORMAT:
        raise UsageError(f"record format {version} is newer than {FORMAT}: upgrade quintaquark")
    return fields


def _validated(fields: dict[str, Any]) -> Record:
    try:
        return Record.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part)[:40] for part in first["loc"]) or "record"
        raise UsageError(f"bad {where}: {first['msg'].removeprefix('Value error, ')}") from None
