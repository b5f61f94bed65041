"""Games as a board to step through in HTML, for notebooks and for the report.

The script defines a custom element that draws in its own shadow tree, so boards clash neither with
each other nor with the page. It loads nothing from the network.

Games and records import this module to display themselves, and a higher layer makes the analyses,
so it imports none of their classes.
"""

import functools
import hashlib
import html
import json
import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from quintaquark.common.errors import UsageError, whole_number
from quintaquark.common.files import printable

__all__ = ["GameView"]

#: A piece's letter is at 16 × side + 4 × log2(strength) + facing. The last is an empty square's.
_LETTERS = np.frombuffer(b"abcdefghijklmnopABCDEFGHIJKLMNOP.", np.uint8)
#: Each mistake on a board brings the positions of its two lines, so a long list is cut.
_MOST_MISTAKES = 12


class GameView:
    """A game that a notebook displays as a board to step through.

    Games and records display themselves in this way. Make one yourself to choose the position, or
    to show a judge's values and mistakes.

    Args:
        game: A game or a record.
        analysis: The judge's analysis of that game.
        ply: The number of moves played in the position that is shown first. By default it is the
            one before the deciding move, or else the last.
        title: A line above the board.
        side: From whose side the graph is drawn. By default that of an environment's agent, and
            otherwise the loser's.
    """

    def __init__(
        self,
        game: Any,
        analysis: Any = None,
        *,
        ply: int | None = None,
        title: str = "",
        side: int | None = None,
    ) -> None:
        self._record = game if hasattr(game, "replay") else None
        self._game = game.replay() if self._record else game.copy()
        self._analysis, self._title = analysis, title
        plies = self._game.plies
        if analysis and len(analysis.values) != plies + 1:
            raise UsageError(
                f"the analysis is of another game: it has {len(analysis.values) - 1} moves, "
                f"and this one has {plies}"
            )
        if ply is None:
            ply = analysis.deciding.ply if analysis and analysis.deciding else plies
        self._ply = whole_number("ply", ply, 0, plies)
        players = self._record.players if self._record else ()
        if side is None:
            side = players.index("agent") if players.count("agent") == 1 else int(game.winner == 0)
        self._side = whole_number("side", side, 0, 1)

    def __repr__(self) -> str:
        return str(self._game.at(self._ply))

    def _repr_html_(self) -> str:
        return board_html([self])

    def _data(self) -> dict[str, Any]:
        """What the script reads. One pass over the game keeps time and memory linear."""
        game, record, analysis = self._game, self._record, self._analysis
        cursor = game.at(0)
        data: dict[str, Any] = {
            "title": printable(self._title),
            "game": game.name,
            "coordinates": game.coordinates,
            "sides": game.side_names,
            "players": [printable(name) for name in record.known_players] if record else [],
            "legend": game.square_legend,
            "unit": game.capture_unit,
            "firstMover": cursor.mover,
            "opening": record.opening_plies if record else 0,
            "tactics": [printable(tactic or "") for tactic in record.tactics] if record else [],
            "outcome": printable(_outcome(game, record)),
            "start": self._ply,
            "boards": [_squares(cursor)],
            "captures": [cursor.captures],
            "mistakes": [],
        }
        for code in game.codes.tolist():
            cursor.play_code(code)
            data["boards"].append(_squares(cursor))
            data["captures"].append(cursor.captures)
        if analysis:
            mistakes = analysis.listed_for(self._side)
            data |= {
                "judge": printable(analysis.judge),
                "caveats": analysis.caveats,
                "lostFromOpening": analysis.lost_from_opening,
                "side": self._side,
                "values": [round(value, 2) for value in analysis.values],
                "mistakeCount": len(mistakes),
                "mistakes": list(map(self._mistake_data, mistakes[:_MOST_MISTAKES])),
            }
        return data

    def _mistake_data(self, mistake: Any) -> dict[str, Any]:
        followed = [*mistake.victims, *mistake.targets]
        followed += [mistake.piece.square] if mistake.piece else []
        lines = [mistake.positions(self._game, better=better) for better in (False, True)]
        return {
            **mistake._asdict(),
            "isOmission": mistake.is_omission,
            "deciding": mistake == self._analysis.deciding,
            "piece": mistake.piece and mistake.piece._asdict(),
            "candidates": [(one.label, round(one.value, 2)) for one in mistake.candidates],
            # For each line and step: the board, and where the victims, targets and piece stand.
            "steps": [
                [(_squares(now), [line[0].follow(at, now) for at in followed]) for now in line]
                for line in lines
            ],
        }


def board_html(views: Sequence[GameView], *, whole_page: bool = False) -> str:
    """One board, with a menu if there are several games.

    If `whole_page`, it takes the page's arrow keys, and keeps its position in the page's address.
    """
    tag, script = _element()
    games = json.dumps([view._data() for view in views], separators=(",", ":"))
    games = games.replace("&", "&amp;").replace("'", "&#39;").replace("<", "&lt;")
    flag = " data-whole-page" if whole_page else ""
    # The text shows where scripts do not run, as in a notebook that is not trusted.
    text = f"<pre>{html.escape(repr(views[0]))}</pre>"
    return f"<{tag} data-games='{games}'{flag}>{text}</{tag}><script>{script}</script>"


@functools.cache
def _element() -> tuple[str, str]:
    """The element's name, and the script that defines it.

    The name holds a hash, since a notebook may also keep the output of another release.
    """
    script, layout = (
        (files(__name__) / name).read_text("utf-8") for name in ("board.js", "board.html")
    )
    tag = f"quintaquark-board-{hashlib.sha256((script + layout).encode()).hexdigest()[:8]}"
    constants = json.dumps([tag, layout]).replace("<", "\\u003c")
    return tag, f"{{const [TAG, LAYOUT] = {constants};\n{script}}}"


def _squares(game: Any) -> str:
    """The board in reading order: a letter for each piece, and a count for each empty stretch."""
    board = game.board
    rank = np.log2(np.maximum(abs(board), 1)).astype(np.int64)
    codes = np.where(board, 16 * (board < 0) + 4 * rank + getattr(game, "facings", 0), -1)
    return re.sub(r"\.+", lambda run: str(len(run[0])), _LETTERS[codes].tobytes().decode())


def _outcome(game: Any, record: Any) -> str:
    """How the game ended, or nothing if it has not."""
    if game.ending == "illegal":
        reason = record and record.tags.get("Forfeit")
        return f"{game.side_names[game.mover]} forfeits" + (f": {reason}" if reason else "")
    if game.over:
        return str(game.status())
    if record is None or record.winner is None:
        return ""
    return f"{game.side_names[record.winner]} wins (resignation)"
