"""Reading Pente PGN, as sites export it and as people type it."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from quintaquark.games import Quinta, UsageError
from quintaquark.games.records.pgn import (
    Tags,
    is_forfeit,
    match_tag,
    opening_plies_of,
    players_of,
    require_pente,
    start_of,
    value_of,
)
from quintaquark.games.records.record import (
    UNFINISHED,
    WINS,
    BadGame,
    ParsedGame,
    ParseResult,
    Record,
    parse_result,
    play_text,
)

# A game of a PGN file while it is being read. Its moves are played as they come.


MAX_GAME = 1 << 20
MAX_TAGS = 200


class GameBuilder:
    def __init__(self) -> None:
        self.tags: Tags = {}
        self.has_moves = False
        #: Set once a problem has been found: the rest of the game is then passed over.
        self.spoiled = False
        self._tactics: dict[int, str] = {}
        self._characters = 0

    @cached_property
    def game(self) -> Quinta:
        return start_of(self.tags)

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
        require_pente(name, value)

    def add_move(self, text: str) -> None:
        self.has_moves = True
        if not self.spoiled:
            play_text(self.game, text)

    def add_tactic(self, name: str) -> None:
        if self.has_moves and not self.spoiled:
            self._tactics[self.game.plies - 1] = name

    def finish(self, last_word: str | None) -> ParsedGame:
        """`last_word` is the result after the moves, if there is one."""
        game, tags = self.game, self.tags
        result = self._result(last_word)
        if not (self.has_moves or result):
            raise UsageError("the game has neither moves nor a result")
        winner = WINS.index(result) if result in WINS else None
        if is_forfeit(tags) and not game.over and winner == 1 - game.mover:
            game.forfeit()
        if game.over and winner not in (None, game.winner):
            raise UsageError(f"the result {result} contradicts the moves: {game.status()}")
        record = Record.of(
            game,
            players_of(tags),
            [self._tactics.get(ply) for ply in range(game.plies)] if self._tactics else [],
            tags,
            opening_plies=min(opening_plies_of(tags), game.plies),
        )
        changes: dict[str, object] = {"winner": game.winner if game.over else winner}
        if result and not value_of(tags, "Result"):
            changes["tags"] = tags | {"Result": result}
        return ParsedGame(record.model_copy(update=changes), game)

    def _result(self, last_word: str | None) -> str | None:
        tagged = parse_result(value_of(self.tags, "Result"))
        if {tagged, last_word} == set(WINS):
            raise UsageError(f"the Result tag says {tagged}, but the moves end with {last_word}")
        return last_word or tagged if tagged in (None, UNFINISHED) else tagged


#: Lines of prose and comment that may stand before a game.
MAX_TITLE = 1000
_EXPECTED = "expected Pente PGN or JSON Lines records"

_TOKEN = re.compile(
    r"""[\s,"|\x1a]*+(?:
        (?P<comment>\{[^}]*+\}?)
      | (?P<remark>(?:;|\#|//|^%).*)
      | (?P<tag>\[)
      | (?P<variation>[()])
      | (?P<number>\d++\s*+(?:[.…]++(?!5[-–]0)|\)) | \d++(?=\s++[A-Za-z]\d))
      | (?P<decoration>\$\d+|[!?.…]+)
      | (?P<word>\d\s[-–]\s\d|[^\s,"|{}()\[;$]+|.)
    )""",
    re.VERBOSE,
)
_MOVE = re.compile(r"([A-Za-z]\d{1,2})[!?+#*.]*")
#: Elsewhere a semicolon begins a comment.
_SEMICOLON_LIST = re.compile(r"\s*+[A-Za-z]\d{1,2}\s*+;\s*+[A-Za-z]\d{1,2}\s*+(;|$)")
_TACTIC = re.compile(r"\[%tactic ([\w -]+)\]")


def parse(lines: Iterable[str], origin: str) -> Iterator[ParseResult]:
    reader = _Reader(origin)
    for line in lines:
        for _ in reader.read(line):
            yield from reader.found
            reader.found.clear()
    reader.end()
    yield from reader.found


def _words(line: str) -> list[str]:
    return [token["word"] for token in _TOKEN.finditer(line) if token["word"]]


def _is_title(line: str) -> bool:
    """Whether a line between games is prose. One bad move does not make a list of moves so."""
    if line.lstrip().startswith(("{", ";", "%", "#", "//")) or re.search(r'\[.*"|"\]', line[:200]):
        return False
    words = _words(line[:1000])
    moves = sum(bool(_MOVE.fullmatch(word) or parse_result(word)) for word in words)
    return 2 * moves <= len(words) and not re.match(r"\s*1\.\s*([A-Za-z]\d|$)", line)


class _Reader:
    def __init__(self, origin: str) -> None:
        self.found: list[ParseResult] = []
        self._origin = origin
        self._draft: GameBuilder | None = None
        self._line = 0
        self._line_is_whole = True
        #: Whether the token in hand is the last before the file stops in mid-line.
        self._at_cut = False
        self._after_blank = False
        self._title_lines = self._title_characters = 0
        self._games = 0
        #: Whether the last game had a result after its moves, as the next one then should.
        self._ends_with_results = False
        #: The line on which the open comment began.
        self._comment: int | None = None
        self._variations = 0

    def read(self, line: str) -> Iterator[None]:
        """Pauses after each token, for `found` to be emptied: one line may hold many games."""
        self._line += 1
        self._line_is_whole = line.endswith("\n")
        blank = not line.strip()
        if self._draft:
            with self._guarded():
                self._draft.count(line)
        elif not blank:
            self._count_title(line)
        if self._comment:
            yield from self._read_tokens(self._after_comment(line))
        elif blank:
            pass
        elif not self._draft and not match_tag(line) and _is_title(line):
            if not self._line_is_whole and line.startswith("["):
                self._spoil("the tag has no end", cut_off=self._games > 0)
        else:
            if self._starts_another_list(line):
                self._close(None)
            listed = _SEMICOLON_LIST.match(line)
            yield from self._read_tokens(line.replace(";", ",") if listed else line)
        self._after_blank = blank
        yield

    def end(self) -> None:
        draft = self._draft
        if draft and not draft.spoiled and self._ends_with_results:
            with self._guarded():
                if not draft.has_moves or not (self._line_is_whole or draft.game.over):
                    self._spoil("the game has no end", cut_off=True)
        if self._comment:
            self._abandon_comment()
        self._close(None)
        if self._title_lines and not self._games:
            raise UsageError(f"{self._origin} holds no games: {_EXPECTED}")

    def _count_title(self, line: str) -> None:
        self._title_lines += 1
        self._title_characters += len(line)
        if self._title_lines > MAX_TITLE:
            passed = f"{MAX_TITLE} lines"
        elif self._title_characters > MAX_GAME:
            passed = f"{MAX_GAME:,} characters"
        else:
            return
        raise UsageError(f"{self._origin}, line {self._line}: no game in {passed}: {_EXPECTED}")

    def _starts_another_list(self, line: str) -> bool:
        """Bare lists have nothing between them: the next begins with the centre stone."""
        draft = self._draft
        if not draft or draft.tags or not draft.has_moves or self._variations:
            return False
        words = _words(line[:200])
        if not words or not line.lstrip(' \t"').upper().startswith("K10"):
            return False
        cannot_go_on = draft.spoiled or not draft.game.legal_mask()[draft.game.moves[0]]
        return bool(cannot_go_on and (self._after_blank or len(words) > 1))

    def _after_comment(self, line: str) -> str:
        """What is left of a line that begins inside a comment."""
        draft, tag = self._draft, match_tag(line)
        # Or one forgotten brace would swallow the games that follow.
        if draft and tag and tag[0] == draft.first_tag and "}" not in line:
            self._abandon_comment()
            return line
        _, closed, rest = line.partition("}")
        if closed:
            self._comment = None
        return rest

    def _abandon_comment(self) -> None:
        self._spoil(f"the comment that opens on line {self._comment} has no closing }}")
        self._comment = None

    def _read_tokens(self, line: str) -> Iterator[None]:
        position = 0
        while token := _TOKEN.match(line, position):
            kind = str(token.lastgroup)
            position = token.end()
            with self._guarded():
                if kind == "tag":
                    tag = match_tag(line, token.start(kind))
                    position = tag[2] if tag else len(line)
                    self._at_cut = not tag and not self._line_is_whole
                    self._take_tag(tag)
                else:
                    self._at_cut = position == len(line) and self._ends_with_results
                    self._take(kind, token[kind])
            yield

    def _take_tag(self, tag: tuple[str, str, int] | None) -> None:
        draft = self._draft
        if draft and (draft.has_moves or self._variations or (tag and tag[0] == draft.first_tag)):
            self._close(None)
        if not tag:
            self._open()
            raise UsageError('a tag is written [Name "value"], on one line')
        self._open().add_tag(*tag[:2])

    def _take(self, kind: str, text: str) -> None:
        if kind == "comment":
            if not text.endswith("}"):
                self._comment = self._line
            elif self._draft and not self._variations and (tactic := _TACTIC.search(text)):
                self._draft.add_tactic(tactic[1])
        elif kind == "variation":
            self._variations = max(0, self._variations + (1 if text == "(" else -1))
        elif kind == "number" and self._variations:
            self._variations -= text.endswith(")")
        elif self._variations:
            pass
        elif kind == "number":
            if text in ("1.", "1)") and self._has_two_moves():
                self._close(None)
        elif kind == "word":
            self._take_word(text)

    def _has_two_moves(self) -> bool:
        draft = self._draft
        return bool(draft and draft.has_moves and (draft.spoiled or draft.game.plies > 1))

    def _take_word(self, word: str) -> None:
        if move := _MOVE.fullmatch(word):
            self._open().add_move(move[1])
        elif result := parse_result(word):
            self._at_cut = False
            self._close(result)
        else:
            self._open().add_move(word)

    def _open(self) -> GameBuilder:
        if not self._draft:
            self._draft, self._title_lines, self._title_characters = GameBuilder(), 0, 0
            self._games += 1
        return self._draft

    def _close(self, result: str | None) -> None:
        if self._variations:
            self._spoil("a variation has no closing bracket")
        if self._draft:
            with self._guarded():
                if not self._draft.spoiled:
                    self.found.append(self._draft.finish(result))
            self._ends_with_results = result is not None
        self._draft, self._variations = None, 0

    def _spoil(self, problem: str, *, cut_off: bool = False) -> None:
        draft = self._open()
        if not draft.spoiled:
            draft.spoiled = True
            self.found.append(BadGame(self._line, problem, cut_off))

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self._spoil(str(error), cut_off=self._at_cut and self._games > 1)
