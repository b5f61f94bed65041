"""A game of a PGN file while it is being read. Its moves are played as they come."""

from functools import cached_property

from quintaquark.games import Quinta, UsageError
from quintaquark.games.records import pgn_tags
from quintaquark.games.records.findings import Sound
from quintaquark.games.records.record import UNFINISHED, WINS, Record, parse_result, play_text

MAX_GAME = 1 << 20
MAX_TAGS = 200


class Draft:
    def __init__(self) -> None:
        self.tags: pgn_tags.Tags = {}
        self.has_moves = False
        #: Set once a problem has been found: the rest of the game is then passed over.
        self.spoiled = False
        self._tactics: dict[int, str] = {}
        self._characters = 0

    @cached_property
    def game(self) -> Quinta:
        return pgn_tags.start_of(self.tags)

    @property
    def first_tag(self) -> str | None:
        """The tag that the next game is likely to begin with too."""
        return next(iter(self.tags), None)

    def count(self, line: str) -> None:
        self._characters += len(line)
        if self._characters > MAX_GAME:
            raise UsageError(f"the game is longer than {MAX_GAME:,} characters")

    def add_tag(self, name: str, value: str) -> None:
        if len(self.tags) == MAX_TAGS:
            raise UsageError(f"the game has more than {MAX_TAGS} tags")
        self.tags[name] = value
        pgn_tags.require_pente(name, value)

    def add_move(self, text: str) -> None:
        self.has_moves = True
        if not self.spoiled:
            play_text(self.game, text)

    def add_tactic(self, name: str) -> None:
        if self.has_moves and not self.spoiled:
            self._tactics[self.game.plies - 1] = name

    def finish(self, last_word: str | None) -> Sound:
        """`last_word` is the result after the moves, if there is one."""
        game, tags = self.game, self.tags
        result = self._result(last_word)
        if not (self.has_moves or result):
            raise UsageError("the game has neither moves nor a result")
        winner = WINS.index(result) if result in WINS else None
        if pgn_tags.is_forfeit(tags) and not game.over and winner == 1 - game.mover:
            game.forfeit()
        if game.over and winner not in (None, game.winner):
            raise UsageError(f"the result {result} contradicts the moves: {game._status()}")
        record = Record.of(
            game,
            pgn_tags.players_of(tags),
            [self._tactics.get(ply) for ply in range(game.plies)] if self._tactics else [],
            tags,
            opening_plies=min(pgn_tags.opening_plies_of(tags), game.plies),
        )
        changes: dict[str, object] = {"winner": game.winner if game.over else winner}
        if result and not pgn_tags.value_of(tags, "Result"):
            changes["tags"] = tags | {"Result": result}
        return Sound(record.model_copy(update=changes), game)

    def _result(self, last_word: str | None) -> str | None:
        tagged = parse_result(pgn_tags.value_of(self.tags, "Result"))
        if {tagged, last_word} == set(WINS):
            raise UsageError(f"the Result tag says {tagged}, but the moves end with {last_word}")
        return last_word or tagged if tagged in (None, UNFINISHED) else tagged
