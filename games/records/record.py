"""One game, as it is stored."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from quintaquark.common.errors import one_of
from quintaquark.common.text import encodable
from quintaquark.configs import LAYOUTS
from quintaquark.games import Game, UsageError, make_game
from quintaquark.games.rules import ENDINGS

FORMAT = 1
UNKNOWN_PLAYERS = ("?", "?")
#: By the winner.
WINS = ("1-0", "0-1")
DRAWN, BOTH_LOST, UNFINISHED = "1/2-1/2", "0-0", "*"
_RESULTS = {result: result for result in (*WINS, DRAWN, BOTH_LOST, UNFINISHED)} | {
    "½-½": DRAWN,
    "0.5-0.5": DRAWN,
    "1/2": DRAWN,
}


def parse_result(text: str) -> str | None:
    """The usual spelling of a result, or None if `text` is not one."""
    return _RESULTS.get(re.sub("[–—−:]", "-", text).replace(" ", ""))


Text = Annotated[str, AfterValidator(encodable)]


class Record(BaseModel):
    """A game that stopped early has no `ending`; it has a `winner` if the other side resigned."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    game: str
    options: dict[str, Any] = {}
    players: tuple[Text, Text] = UNKNOWN_PLAYERS
    moves: list[str]
    #: Empty, or for each move the classic AI's tactic, where it made that move.
    tactics: list[str | None] = []
    #: How many of the moves were dealt as an opening, and so not chosen by the players.
    opening_plies: Annotated[int, Field(ge=0)] = 0
    winner: Literal[0, 1] | None = None
    ending: str | None = None
    tags: dict[Text, Text] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        one_of("the ending", self.ending, ENDINGS)
        if len(self.tactics) not in (0, len(self.moves)):
            raise UsageError(f"there are {len(self.tactics)} tactics for {len(self.moves)} moves")
        if self.opening_plies > len(self.moves):
            raise UsageError(f"opening_plies is more than the {len(self.moves)} moves")
        return self

    @classmethod
    def of(
        cls,
        game: Game,
        players: tuple[str, str] = UNKNOWN_PLAYERS,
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
            opening_plies=opening_plies,
            winner=game.winner,  # type: ignore[arg-type]
            ending=game.ending,
            tags=tags or {},
        )

    @property
    def result(self) -> str:
        """As PGN writes it. A `Result` tag that names no winner is kept."""
        declared = parse_result(self.tags.get("Result", ""))
        resigned = self.winner is not None and self.ending is None
        if declared and declared not in WINS and not resigned:
            return declared
        if self.winner is not None:
            return WINS[self.winner]
        return DRAWN if self.ending else UNFINISHED

    def replay(self) -> Game:
        """The game at its last position. Moves or a result against the rules raise ValueError."""
        game = self._start()
        for text in self.moves:
            play_text(game, text)
        if self.ending == "illegal" and not game.over:
            game.forfeit()
        for field in self.model_fields_set & {"ending", "winner"}:
            stated, actual = getattr(self, field), getattr(game, field)
            if stated != actual and (game.over or field == "ending"):
                raise UsageError(
                    f"the record gives the {field} {stated!r}, but its moves give {actual!r}"
                )
        return game

    def _start(self) -> Game:
        layout = self.options.get("layout")
        # Records come from strangers, who must not choose a file for us to read.
        if not (layout is None or isinstance(layout, list) or str(layout) in LAYOUTS):
            raise UsageError(
                f"a record's layout is a list of rows or one of {', '.join(LAYOUTS)}, never a file"
            )
        return make_game(self.game, **self.options)


def play_text(game: Game, text: str) -> None:
    """Play a move in notation. An error says which move it was."""
    try:
        if game.over:
            raise UsageError(f"the game has already ended ({game.ending})")
        game.play(game.parse_move(text))
    except UsageError as error:
        where = f"move {game.plies // 2 + 1} of {game.side_names[game.mover]}"
        raise UsageError(f"{where}, {text[:32]} (ply {game.plies + 1}): {error}") from None


# What a parser finds in a file.


class ParsedGame(NamedTuple):
    record: Record
    #: At its last position.
    game: Game


class BadGame(NamedTuple):
    line: int
    problem: str
    #: Whether the file simply stops in the middle of this game.
    cut_off: bool = False


#: One for each game, in order.
ParseResult = ParsedGame | BadGame
