"""Numbers and names as people read them, in the terminal and in the report."""

from quintaquark.arena.intervals import Interval
from quintaquark.arena.results import Counts, Forfeit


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


def forfeit_line(forfeit: Forfeit) -> str:
    return f"{forfeit.player} forfeited round {forfeit.round}: {forfeit.reason}"
