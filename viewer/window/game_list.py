"""The review window's list of games: reading it, whose side it takes, and which games it shows."""

import bisect
import contextlib
import itertools
import threading
from collections.abc import Iterable, Iterator

from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike
from quintaquark.games import GAMES, UsageError
from quintaquark.games.records import Record
from quintaquark.games.records.selection import find_player
from quintaquark.viewer.replay import AGENT, no_such_game

ALL, LOST, WON = "All", "Lost", "Won"


def _sides(record: Record, names: set[str]) -> list[int]:
    return [side for side in (0, 1) if record.players[side] in names]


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
            self.agent = self.player = find_player(lost_by, self._names(), str(path))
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

    def _names(self) -> list[str]:
        return [name for record in self.records for name in record.players]

    def suggest_agent(self, name: str) -> None:
        """Take this player's side, if it plays in the first game and no agent is known yet."""
        with contextlib.suppress(UsageError):
            if not self.agent:
                self.agent = self.player = find_player(name, self.records[self.first].players, "")

    def filter(self, outcome: str, text: str) -> None:
        """Show the games with this outcome, and with `text` in a name or the ending."""
        self.outcome, self.text = outcome, text
        self._indices: list[int] = []
        self._examined = 0

    def follow(self, player: str) -> None:
        self.player = self.agent if player in self.agent else {player}
        self.filter(self.outcome, self.text)

    @property
    def indices(self) -> list[int]:
        """Of the games on show. It grows while the file is read."""
        unseen = self.records[self._examined :]
        for index, record in enumerate(unseen, self._examined):
            words = " ".join([*record.players, record.game, record.ending or ""]).casefold()
            if self.text.casefold() in words and self._has_outcome(record):
                self._indices.append(index)
        self._examined += len(unseen)
        return self._indices

    def _has_outcome(self, record: Record) -> bool:
        if self.outcome == LOST:
            return record.loser in self.player
        return self.outcome == ALL or record.winner in _sides(record, self.player)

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
        sides = _sides(record, self.player)
        return sides[0] if len(sides) == 1 else int(record.winner == 0)

    def agents_side(self, record: Record) -> int | None:
        sides = _sides(record, self.agent)
        return sides[0] if len(sides) == 1 else None

    def describe(self, record: Record) -> tuple[str, str, str, int]:
        """A row's seat, its second line, its result, and whether that is good (1) or bad (-1)."""
        sides, result = _sides(record, self.player), record.result.replace("1/2", "½")
        if len(sides) != 1:
            return "", " – ".join(record.players), result, 0
        [side] = sides
        seat, opponent = (
            f"as {GAMES[record.game].side_names[side]}",
            f"v {record.players[1 - side]}",
        )
        if record.winner is None:
            return seat, opponent, "Drawn" if "½" in result else result, 0
        return (seat, opponent, WON, 1) if record.winner == side else (seat, opponent, LOST, -1)
