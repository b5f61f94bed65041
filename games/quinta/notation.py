"""Points as Pente players write them: columns from A without I, ranks from the bottom."""

import re

from quintaquark.games.errors import UsageError

COLUMNS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"
_POINT = re.compile(r"([A-HJ-Z])([0-9]{1,2})")


def point_name(point: int, size: int) -> str:
    row, col = divmod(point, size)
    return f"{COLUMNS[col]}{size - row}"


def parse_point(text: str, size: int) -> int:
    match = _POINT.fullmatch(text.strip().upper())
    if not match or COLUMNS.index(match[1]) >= size or not 1 <= int(match[2]) <= size:
        last = point_name(size - 1, size)
        raise UsageError(f"{text[:20]!r} is not a point: they run from A1 to {last}, with no I")
    return (size - int(match[2])) * size + COLUMNS.index(match[1])
