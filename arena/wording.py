"""Numbers and names as people read them, in the terminal and in the report."""

import re
from collections.abc import Iterable

from quintaquark.arena.intervals import Interval
from quintaquark.arena.results import Counts, MatchResult

_MAX_FORFEIT_LINES = 20


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name cannot steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def percent(share: float) -> str:
    return f"{share:.1%}"


def percent_range(interval: Interval) -> str:
    return f"{100 * interval[0]:.1f}–{percent(interval[1])}"


def won_drawn_lost(counts: Counts) -> str:
    return f"{counts.wins}–{counts.draws}–{counts.losses}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1e6:.1f} µs"


def short_name(player: str) -> str:
    """A checkpoint as `run@steps`; any other player as it is."""
    return re.sub(r"[/\\]checkpoints[/\\]0*([0-9]+)(?=,|$)", r"@\1", player)


def forfeit_lines(matches: Iterable[MatchResult]) -> list[str]:
    """A line for each player and reason, with the first game that it cost."""
    lines: dict[tuple[str, str], str] = {}
    for match in matches:
        for one in match.forfeits:
            other = match.against if one.player == match.player else match.player
            lines.setdefault(
                (one.player, one.reason),
                f"{short_name(one.player)} forfeited round {one.round} "
                f"against {short_name(other)}: {one.reason}",
            )
    return list(lines.values())[:_MAX_FORFEIT_LINES]
