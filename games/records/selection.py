"""Choosing games from a file by who lost them, with the name typed as people type it."""

import os
import re
from collections.abc import Callable, Iterable, Iterator

from quintaquark.common.files import PathLike, expanded
from quintaquark.games import UsageError
from quintaquark.games.records.files import OnBad, read_games
from quintaquark.games.records.record import ParsedGame

_EDITION = re.compile(r"-v\d+$")
_MOST_LISTED = 12


def select_games(
    path: PathLike, lost_by: str | None = None, on_bad: OnBad | None = None
) -> Iterator[ParsedGame]:
    """`read_games`, or only the losses of the player that `find_player` takes `lost_by` to mean.

    The whole file is then read before the first game is given, since its names decide who is meant.
    """
    games = read_games(path, on_bad)
    if lost_by is None:
        yield from games
        return
    names: dict[str, None] = {}
    candidates = []
    for one in games:
        names |= dict.fromkeys(one.record.players)
        if one.record.loser is not None and _matches(lost_by, [one.record.loser]):
            candidates.append(one)
    meant = find_player(lost_by, names, str(path))
    yield from (one for one in candidates if one.record.loser in meant)


def find_player(typed: str, names: Iterable[str], origin: str) -> set[str]:
    """The one of `names` that a user means by `typed`, or its several spellings of one path.

    The exact name comes first. Failing that, the user may leave out an edition (`champion` for
    `champion-v1`), spell a path in another way, leave out the options (`search` for
    `search-v0,nodes=9`), or give only the last part of a path, all in either case. If no
    player fits, or several do, the refusal says that the names are those of `origin`.
    """
    names = list(dict.fromkeys(names))
    found = _matches(typed, names)
    if not found:
        known = f"its players are {_listed(names)}" if names else "it holds no games"
        raise UsageError(f"{origin} has no player {typed!r}: {known}")
    if len({(_spelling(target), options) for target, options in map(_split, found)}) > 1:
        raise UsageError(f"in {origin}, {typed!r} could be {_listed(found)}: give one in full")
    return set(found)


def _matches(typed: str, names: list[str]) -> list[str]:
    """The names that fit `typed` in the strictest way that any does."""
    target, options = _split(typed)
    folded = target.casefold()
    tail = os.sep + os.path.normpath(folded).removesuffix(".zip")
    ways: list[Callable[[str], bool]] = [
        lambda other: _spelling(other) == _spelling(target),
        lambda other: folded in (other.casefold(), _EDITION.sub("", other.casefold())),
        lambda other: _as_path(other) == _as_path(target),
        lambda other: _as_path(other).casefold().endswith(tail),
    ]
    parts = {name: _split(name) for name in names}
    for fits in ways:
        found = [name for name in names if fits(parts[name][0])]
        same_options = [name for name in found if parts[name][1] == options]
        if same_options or (found and not options):
            return same_options or found
    return []


def _split(name: str) -> tuple[str, frozenset[str]]:
    """A player's spec as what it names, and its options in any order."""
    parts, options = name.split(","), set()
    while len(parts) > 1 and "=" in parts[-1]:
        options.add(parts.pop().replace(" ", ""))
    return ",".join(parts).strip(), frozenset(options)


def _spelling(target: str) -> str:
    """The same for all spellings of a path. A bare name is none: `./search` is not `search`."""
    return _as_path(target) if "/" in target or os.sep in target else target


def _as_path(target: str) -> str:
    return os.path.abspath(expanded(target)).removesuffix(".zip")  # noqa: PTH100 - no link is followed


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_LISTED])) + more
