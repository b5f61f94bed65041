"""Records: one game a line, in JSON Lines, for both games."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from quintaquark.games import Game, UsageError, make_game
from quintaquark.games.files import PathLike, atomic_path, read_lines

FORMAT = 1


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    game: str
    options: dict[str, Any] = {}
    players: tuple[str, str] = ("?", "?")
    moves: list[str]
    #: The classic AI's tactic for each move, where it made that move.
    tactics: list[str | None] = []
    winner: Literal[0, 1] | None = None
    ending: str | None = None
    opening_plies: int = 0
    tags: dict[str, str] = {}

    @classmethod
    def of(
        cls,
        game: Game,
        players: tuple[str, str] = ("?", "?"),
        tactics: Sequence[str | None] = (),
        tags: dict[str, str] | None = None,
        *,
        opening_plies: int = 0,
    ) -> Self:
        return cls(
            game=game.name,
            options=game.options,
            players=players,
            moves=game.notation,
            tactics=list(tactics),
            winner=game.winner,
            ending=game.ending,
            opening_plies=opening_plies,
            tags=tags or {},
        )

    def replay(self) -> Game:
        """The game at its last position."""
        game = make_game(self.game, **self.options)
        for text in self.moves:
            game.play(game.parse_move(text))
        if self.ending == "illegal":
            game.forfeit()
        return game


def read_records(path: PathLike) -> Iterator[Record]:
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                yield Record.model_validate_json(line)
            except ValueError:
                raise UsageError(f"{path}, line {number}: not a record") from None


def write_records(path: PathLike, records: Iterable[Record]) -> None:
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for record in records:
            file.write(record.model_dump_json() + "\n")
