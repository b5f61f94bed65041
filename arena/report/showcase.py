"""A few games to step through, as data for the report's script."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from quintaquark.arena.standings import slowness
from quintaquark.arena.wording import printable, short_name
from quintaquark.games import Game
from quintaquark.games.analysis import blunders
from quintaquark.games.records import Record

Wins = Mapping[tuple[str, str], Record]

_EMPTY, _LETTERS = ".", "abcdefghijklmnopABCDEFGHIJKLMNOP"


def showcase(featured: Sequence[str], ranking: Sequence[str], wins: Wins) -> list[dict[str, Any]]:
    """Each featured player's win over the best player that it beat, and its quickest loss."""
    titles: dict[tuple[str, str], str] = {}
    for player in featured:
        for key, title in _picks(player, ranking, wins):
            titles.setdefault(key, title)
    return [_shown(title, wins[key]) for key, title in titles.items()]


def _picks(
    player: str, ranking: Sequence[str], wins: Wins
) -> Iterator[tuple[tuple[str, str], str]]:
    if beaten := [other for other in ranking if (player, other) in wins]:
        yield (player, beaten[0]), f"{short_name(player)}: a win against {short_name(beaten[0])}"
    if lost := [(other, player) for other in ranking if (other, player) in wins]:
        key = min(lost, key=lambda key: slowness(wins[key]))
        yield key, f"{short_name(player)}: the quickest loss, to {short_name(key[0])}"


def _shown(title: str, record: Record) -> dict[str, Any]:
    game = record.replay()
    slips: dict[int, list[str]] = {}
    for ply, kind in blunders(game):
        slips.setdefault(ply, []).append(kind)
    positions = [game.at(ply) for ply in range(game.plies + 1)]
    captions = ["The start"]
    for ply, before in enumerate(positions[:-1]):
        dealt = ply < record.opening_plies
        notes = ["opening"] if dealt else [record.tactics[ply], *slips.get(ply, ())]
        captions.append(" · ".join([game.side_names[before.mover], *filter(None, notes)]))
    captions[-1] += f" · {game._status()}"
    if "Forfeit" in record.tags:
        captions[-1] += f" · {record.tags['Forfeit']}"
    return {
        "title": printable(title),
        "game": game.name,
        "sides": [
            printable(f"{side}: {short_name(name)}")
            for side, name in zip(game.side_names, record.players, strict=True)
        ],
        "unit": game.capture_unit,
        "opening": record.opening_plies,
        "boards": [_squares(position) for position in positions],
        "captures": [position.captures for position in positions],
        "captions": captions,
    }


def _squares(game: Game) -> str:
    """A letter for each piece: 16 × side + 4 × log2(strength) + facing, in `_LETTERS`."""
    board = game.board
    strength = np.log2(np.maximum(abs(board), 1)).astype(np.int64)
    codes = 16 * (board < 0) + 4 * strength + getattr(game, "facings", 0)
    return "".join(np.where(board, np.array(list(_LETTERS))[codes], _EMPTY).flat)
