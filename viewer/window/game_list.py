"""The review window's list of games: reading it, whose side it takes, and which rows it shows."""

import bisect
import contextlib
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike
from quintaquark.games import GAMES, UsageError
from quintaquark.games.records import Record
from quintaquark.games.records.selection import find_player
from quintaquark.viewer.replay import AGENT, no_such_game
from quintaquark.viewer.scene import Button

ALL, LOST, WON = "All", "Lost", "Won"
#: How many games are in sight, and how many one notch of the wheel scrolls by.
ROWS, _ROWS_A_NOTCH = 9, 3


def _side(record: Record, names: set[str]) -> int | None:
    """The side of the player with these names, unless it has both or none."""
    sides = [side for side in (0, 1) if record.players[side] in names]
    return sides[0] if len(sides) == 1 else None


class GameList:
    """The games of a file, each known by its index there whatever the filter.

    The file is read in a thread, so that a large one opens at once. With `lost_by` it is read
    first, since the names in it decide who is meant.
    """

    def __init__(
        self, records: Iterable[Record], path: PathLike, index: int = 0, lost_by: str | None = None
    ) -> None:
        rest = iter(records)
        self.records = list(itertools.islice(rest, whole_number("the index", index, 0) + 1))
        #: Why the file could not be read to its end.
        self.damage: str | None = None
        self.reader = threading.Thread(target=self._read, args=(rest,), daemon=True)
        self.reader.start()
        #: The spellings of the user's agent, if it is known, and of the player from whose side
        #: games count as won or lost.
        self.agent = self.player = set[str]()
        if lost_by is not None:
            self.reader.join()
            names = (name for record in self.records for name in record.players)
            self.agent = self.player = find_player(lost_by, names, str(path))
        self.filter(ALL if lost_by is None else LOST, "")
        if not self.indices or self.indices[-1] < index:
            raise no_such_game(path, index, lost_by, max(self.indices, default=None))
        #: The game to show first.
        self.first = self.indices[self.place_of(index)]
        self.player = self.player or {self.records[self.first].players[0]}
        self.suggest_agent(AGENT)

    def _read(self, rest: Iterator[Record]) -> None:
        try:
            for record in rest:
                self.records.append(record)
        except UsageError as error:
            self.damage = str(error)

    def suggest_agent(self, name: str) -> None:
        """Take this player's side, if it plays in the first game and no agent is known yet."""
        with contextlib.suppress(UsageError):
            if not self.agent:
                self.agent = self.player = find_player(name, self.records[self.first].players, "")

    def filter(self, outcome: str, text: str) -> None:
        """Show the games with this outcome, and with `text` in a name or the ending."""
        self.outcome, self.text = outcome, text
        self._indices: list[int] = []
        self._examined = self._top = 0

    def follow(self, player: str) -> None:
        self.player = self.agent if player in self.agent else {player}
        self.filter(self.outcome, self.text)

    @property
    def indices(self) -> list[int]:
        """Of the games on show. It grows while the file is read."""
        unseen = self.records[self._examined :]
        for index, record in enumerate(unseen, self._examined):
            words = " ".join([*record.players, record.game, record.ending or ""]).casefold()
            winner = None if record.winner is None else record.players[record.winner]
            whose = {LOST: record.loser, WON: winner}.get(self.outcome)
            if self.text.casefold() in words and (self.outcome == ALL or whose in self.player):
                self._indices.append(index)
        self._examined += len(unseen)
        return self._indices

    def place_of(self, index: int) -> int:
        """Where a game stands in the list, or would stand."""
        return bisect.bisect_left(self.indices, index)

    def neighbour(self, index: int, steps: int) -> int:
        """The listed game so many places from this one, which may itself be filtered out."""
        indices = self.indices
        after = bisect.bisect_right(indices, index)
        place = after - 1 + steps if steps > 0 else self.place_of(index) + steps
        return indices[min(max(place, 0), len(indices) - 1)] if indices else index

    def side_in(self, record: Record) -> int:
        """The side to review: the player's, or else the loser's."""
        side = _side(record, self.player)
        return int(record.winner == 0) if side is None else side

    def agents_side(self, record: Record) -> int | None:
        return _side(record, self.agent)

    def scroll(self, notches: int) -> None:
        self._top = max(min(self._top - _ROWS_A_NOTCH * notches, len(self.indices) - ROWS), 0)

    def scroll_to(self, index: int) -> None:
        place = self.place_of(index)
        self._top = min(max(self._top, place - ROWS + 1), place)

    def rows(self, current: int, choose: Callable[[int], None]) -> Iterator[Button]:
        """The games in sight, with their results from the player's side."""
        for index in self.indices[self._top : self._top + ROWS]:
            record, label, tone = self.records[index], str(index), 0
            game, result = GAMES[record.game], record.result.replace("1/2", "½")
            subtitle = players = " – ".join(record.players)
            if (side := _side(record, self.player)) is not None:
                label += f"  as {game.side_names[side]}"
                subtitle = f"v {record.players[1 - side]}"
                if record.winner is not None:
                    result, tone = (WON, 1) if record.winner == side else (LOST, -1)
                elif "½" in result:
                    result = "Drawn"
            length = game.move_label(max(len(record.moves) - 1, 0)).lower()
            text = f"{players}: {record.result}, at {length}."
            row = Button(label, partial(choose, index), help=text)
            yield replace(row, chosen=index == current, detail=result, subtitle=subtitle, tone=tone)
