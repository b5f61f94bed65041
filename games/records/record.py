"""One game, as it is stored."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from quintaquark.common.errors import one_of
from quintaquark.common.files import encodable
from quintaquark.configs import LAYOUTS
from quintaquark.games import Game, UsageError, make_game
from quintaquark.games.html import GameView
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
    """One game with its players and its result, as a line of a records file holds it.

    Attributes:
        format: The version of the stored form.
        game: "quinta" or "quark".
        options: The game's arguments. A Quark layout is a shipped name or its sixteen rows.
        players: The names of side 0 and side 1.
        moves: As `Game.notation` writes them.
        tactics: Empty, or for each move the classic AI's tactic, where it made that move.
        opening_plies: How many of the moves were dealt as an opening, not chosen by the players.
        winner: A side, or None.
        ending: As `Game.ending` gives it. A game that stopped early has none, though it has a
            winner if the other side resigned.
        tags: Any further text, by name, such as the tags of a PGN game.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    game: str
    options: dict[str, Any] = {}
    players: tuple[Text, Text] = UNKNOWN_PLAYERS
    moves: list[str]
    tactics: list[str | None] = []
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
        """Record a game, finished or not.

        Args:
            game: The game at its last position.
            players: The names of side 0 and side 1.
            tactics: Empty, or a tactic's name or None for each move.
            tags: Any further text, by name.
            opening_plies: How many of the moves were dealt as an opening.

        Returns:
            The record. It holds the actual start, also of a game that was dealt at random.
        """
        return cls(
            game=game.name,
            options=(game.at(0) if game.random_start else game).options,
            players=players,
            moves=game.notation,
            tactics=list(tactics),
            opening_plies=opening_plies,
            winner=game.winner,  # type: ignore[arg-type]
            ending=game.ending,
            tags=tags or {},
        )

    @property
    def known_players(self) -> tuple[str, str]:
        """The players' names, with "" for one that is not known."""
        first, second = ("" if name in UNKNOWN_PLAYERS else name for name in self.players)
        return first, second

    @property
    def loser(self) -> str | None:
        """The name of the player who lost, or None if nobody won."""
        return None if self.winner is None else self.players[1 - self.winner]

    @property
    def result(self) -> str:
        """As PGN writes it, such as "1-0". A `Result` tag that names no winner is kept."""
        declared = parse_result(self.tags.get("Result", ""))
        resigned = self.winner is not None and self.ending is None
        if declared and declared not in WINS and not resigned:
            return declared
        if self.winner is not None:
            return WINS[self.winner]
        return DRAWN if self.ending else UNFINISHED

    def replay(self) -> Game:
        """Play the moves again.

        Returns:
            The game at its last position.

        Raises:
            UsageError: If a move or the result is against the rules.
        """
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

    def _repr_html_(self) -> str:
        return GameView(self)._repr_html_()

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


class ParsedGame(NamedTuple):
    """A game of a file that was read and checked."""

    record: Record
    #: At its last position.
    game: Game
    #: Its index in the file, counted from 0 and with any bad games, as `--index` takes it.
    index: int = 0  # type: ignore[assignment]


class BadGame(NamedTuple):
    """A game of a file that could not be read."""

    line: int
    problem: str
    #: Whether the file simply stops in the middle of this game.
    cut_off: bool = False


#: One for each game, in order.
ParseResult = ParsedGame | BadGame
