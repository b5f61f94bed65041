"""The ladder: frozen opponents from `random` to the champion, with published ratings.

The weak rungs are the classic AI with only some of its tactics, so they are weak by what they do
not understand. Against an opponent that merely blunders at random, an agent learns to wait.

Neither the rungs nor their ratings may change. A stronger player can be added on top.
"""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from quintaquark.baselines.builtin import ADVANCED, NOVICE, ClassicPlayer
from quintaquark.baselines.quark import classic as quark
from quintaquark.baselines.quinta import classic as quinta
from quintaquark.common.errors import UsageError, whole_number

NAME = "ladder-v0"
#: The tournament that the ratings come from. `scripts/rate_ladder.py` writes it.
RATINGS_FILE = Path(__file__).with_name(f"{NAME}.json")


class _Handicapped(NamedTuple):
    """The classic AI, knowing only a part of what it knows at this skill."""

    skill: int
    handicap: int


class _PartChampion(NamedTuple):
    """Quark's champion-v1 choosing for so many slots. Advanced's rule turns the others."""

    slots: int


def _quinta_rung(tactics: str, spread: int = quinta.WHOLE_BOARD) -> _Handicapped:
    return _Handicapped(NOVICE, quinta.handicap(tactics, spread))


def _quark_rungs(skill: int, *counts: int) -> list[_Handicapped]:
    return [_Handicapped(skill, quark.handicap(slots)) for slots in counts]


_FOURS = "MAKE 5, BLOCK 4, BLOCK SPLIT 4, TAKE 2"
_OWN_THREES = f"{_FOURS}, EXTEND OPEN 3, EXTEND SPLIT 3"
_ALL_THREES = f"{_OWN_THREES}, BLOCK SPLIT 3, BLOCK OPEN 3"

_LADDERS: dict[str, tuple[str | _Handicapped | _PartChampion, ...]] = {
    "quinta": (
        "random",
        _quinta_rung("BLOCK SPLIT 4"),
        _quinta_rung("MAKE 5"),
        _quinta_rung("MAKE 5, BLOCK SPLIT 4"),
        _quinta_rung(_FOURS),
        _quinta_rung(f"{_FOURS}, EXTEND OPEN 3"),
        _quinta_rung(_OWN_THREES),
        _quinta_rung(f"{_OWN_THREES}, BLOCK SPLIT 3"),
        _quinta_rung(_ALL_THREES),
        _quinta_rung(_ALL_THREES, spread=25),
        "novice",
        "advanced",
        *(f"search-v0,nodes={nodes}" for nodes in (10, 100, 500, 2500)),
        *(f"champion-v1,nodes={nodes}" for nodes in (50, 250, 1200)),
        "champion-v1",
        "champion-v2",
    ),
    "quark": (
        "random",
        *_quark_rungs(NOVICE, 6, 12, 18, 24),
        "novice",
        *_quark_rungs(ADVANCED, 4, 8, 12, 16, 20, 24, 28),
        "advanced",
        *map(_PartChampion, (4, 8, 12, 16, 20, 25)),
        "champion-v1",
        *(f"champion-v2,plies={plies}" for plies in (0, 1)),
        "champion-v2",
    ),
}

#: Each game's rungs by level, as player specs. A rung that has a name of its own goes by it.
RUNGS = {
    game: tuple(
        rung if isinstance(rung, str) else f"{NAME},level={level}"
        for level, rung in enumerate(ladder)
    )
    for game, ladder in _LADDERS.items()
}


def rung(
    load_player: Callable[..., Any], /, game: str, seed: int | None, level: int | None = None
) -> Any:
    """The player of the spec `ladder,level=N`. `load_player` loads the rungs that are specs."""
    ladder = _LADDERS[game]
    if level is None:
        raise UsageError(f"ladder needs a level from 0 to {len(ladder) - 1}: write ladder,level=3")
    found = ladder[whole_number(f"the level of {game}'s ladder", level, 0, len(ladder) - 1)]
    if isinstance(found, str):
        return load_player(found, game, seed)
    if isinstance(found, _PartChampion):
        champion = load_player("champion-v1", game, seed)
        champion.movable = int(quark.SOME_SLOTS[found.slots])
        return champion
    return ClassicPlayer(*found, game, seed, "random")


@functools.cache
def ratings(scale: str) -> tuple[float, ...]:
    """The rungs' Elo ratings by level, with Advanced at 1000.

    Args:
        scale: "quinta", "quinta-small", "quark" or "quark-small".
    """
    return tuple(json.loads(RATINGS_FILE.read_bytes())[scale]["elo"])
