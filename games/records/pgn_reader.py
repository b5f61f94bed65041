"""Reading Pente PGN, as sites export it and as people type it.

`_Reader` splits the text into games, and `_GameBuilder` plays each game's moves as they come. Text
that looks like moves is never dropped in silence: it is played, refused, or named in a warning.
"""

import contextlib
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from quintaquark.games import Quinta, UsageError
from quintaquark.games.records import pgn
from quintaquark.games.records.pgn import Tags, match_tag, value_of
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

_TOKEN = re.compile(
    r"""[\s,"|\x1a]*+(?:
        (?P<move>[A-Za-z]\d{1,2}(?!\w)) [!?+\#*]*+
      | (?P<comment>\{[^}]*+\}?)
      | (?P<remark>(?:\#|//|^\s*+[%;]).*)
      | (?P<semicolon>;)
      | (?P<tag>\[)
      | (?P<variation>[()])
      | (?P<number>[1-9]\d{0,3}+(?!\s?[-–—−:]\s?\d)
            (?:\s*+[.…](?:\s*+[.…])*+(?:\)(?=\s*+\w))? | \s*+[):] | (?![^\s,;"|])))
      | (?P<decoration>\$\d+|[-–/!?.…]+)
      | (?P<word>\d\s[-–]\s\d|[^\s,"|{}()\[;$]+|.)
    )""",
    re.VERBOSE,
)
_RESIGNATIONS = ("resign", "resigns", "resigned", "forfeit")
_TACTIC = re.compile(r"\[%tactic ([\w -]+)\]")
_CENTRE_FIRST = re.compile(r'[\s"]*K10(?!\d)', re.IGNORECASE)
_FIRST_NUMBER = re.compile(r"\s*1[.)]+\s*([A-Za-z]\d|[0O]\b|$)")
#: Points that follow each other, joined by anything but a word.
_POINTS = re.compile(r"\b(?:[A-Za-z]\d{1,2}(?!\d)[\W\d]*+)+")
_OFFSET = re.compile(r"[0O]|[LR]\d+[UD]\d+|[UD]\d+[LR]\d+", re.IGNORECASE)
_SGF = re.compile(r"\s*+(\(\s*+;\s*+$|\(?\s*+;\s*+[A-Z]{1,2}\[)")
#: So much of a line shows what kind of line it is.
_GLANCE = 1000
_log = logging.getLogger("quintaquark")


def parse(lines: Iterable[str], origin: str) -> Iterator[ParseResult]:
    """Each game of the text in turn. `origin` names the file in warnings and refusals."""
    reader = _Reader(origin)
    for line, following in itertools.pairwise(itertools.chain(lines, [""])):
        for _ in reader.read(line, following):
            yield from reader.found
            reader.found.clear()
    reader.end()
    yield from reader.found


class _GameBuilder:
    """A game while it is being read."""

    def __init__(self) -> None:
        self.tags: Tags = {}
        self.has_moves = False
        #: Set once a problem has been found: the rest of the game is then passed over.
        self.spoiled = False
        #: The last move number, or 0 if there has been none.
        self.number = 0
        #: For each break between its lines of moves so far, whether it was a blank line.
        self.breaks: set[bool] = set()
        self._numbers_each_stone = self.resigned = False
        self._tactics: dict[int, str] = {}

    @cached_property
    def game(self) -> Quinta:
        pgn.require_pente(self.tags)
        return pgn.start_of(self.tags)

    @property
    def first_tag(self) -> str | None:
        """The tag that the next game is likely to begin with too."""
        return next(iter(self.tags), None)

    @property
    def ended(self) -> bool:
        return self.spoiled or self.resigned or self.game.over

    @property
    def round_is_full(self) -> bool:
        """Whether the last number has all its moves."""
        due = self.number * (1 if self._numbers_each_stone else 2)
        return bool(self.number) and (self.spoiled or self.game.plies >= due)

    def add_tag(self, name: str, value: str) -> None:
        self.tags[name] = value
        if name.lower() in ("game", "variant"):
            pgn.require_pente({name: value})

    def add_number(self, number: int, *, is_blacks: bool) -> None:
        """Hold a number against the moves so far: after a lost move, the colours would swap."""
        if self.spoiled:
            return
        plies = self.game.plies
        self._numbers_each_stone |= (self.number, number, plies) == (1, 2, 1) and not is_blacks
        if self._numbers_each_stone:
            expected = number - 1
        else:
            repeated = number == self.number and plies % 2 == 1
            expected = 2 * (number - 1) + (is_blacks or repeated)
        self.number = number
        if plies != expected:
            raise UsageError(
                f"move number {number} should follow {expected} stones, but follows {plies}: "
                f"a move is {'missing' if plies < expected else 'extra'}, or the number is wrong"
            )

    def add_move(self, text: str) -> None:
        first, self.has_moves = not self.has_moves, True
        if self.spoiled:
            return
        if _OFFSET.fullmatch(text) and (first or len(text) > 1):
            raise UsageError(
                f"{text[:20]!r} is an offset from the centre, a notation that is not read: "
                "write points, such as K10 for 0 and L10 for R1"
            )
        if self.resigned:
            raise UsageError(f"{text[:20]!r} follows a resignation: end the game with its result")
        if self._numbers_each_stone and self.round_is_full:
            raise UsageError("move number 2 follows a single stone: Black's first move is missing")
        if self.game.tournament_rule and not value_of(self.tags, "TournamentRule"):
            self._drop_a_broken_rule(text)
        play_text(self.game, text)

    def _drop_a_broken_rule(self, text: str) -> None:
        """`Rated` only implies the tournament rule. Where the moves say otherwise, they hold."""
        game = self.game
        with contextlib.suppress(UsageError):  # playing the move will report it
            if game.plies == 2 and not game.legal_mask()[game.parse_move(text)]:
                self.game = Quinta(game.size)
                self.game.play_codes(game.codes)

    def add_tactic(self, name: str) -> None:
        if not self.spoiled:
            self._tactics[self.game.plies - 1] = name

    def finish(self, last_word: str | None) -> ParsedGame:
        """`last_word` is the result after the moves, if there is one."""
        game, tags = self.game, self.tags
        result = self._result(last_word)
        if not (self.has_moves or result):
            raise UsageError("the game has neither moves nor a result")
        winner = WINS.index(result) if result in WINS else None
        if pgn.is_forfeit(tags) and not game.over and winner == 1 - game.mover:
            game.forfeit()
        if game.over and winner not in (None, game.winner):
            raise UsageError(f"the result {result} contradicts the moves: {game.status()}")
        tactics = list(map(self._tactics.get, range(game.plies))) if self._tactics else []
        dealt = min(pgn.opening_plies_of(tags), game.plies)
        record = Record.of(game, pgn.players_of(tags), tactics, tags, opening_plies=dealt)
        changes: dict[str, object] = {"winner": game.winner if game.over else winner}
        if result and not value_of(tags, "Result"):
            changes["tags"] = tags | {"Result": result}
        return ParsedGame(record.model_copy(update=changes), game)

    def _result(self, last_word: str | None) -> str | None:
        tagged = parse_result(value_of(self.tags, "Result"))
        stated = [result for result in (tagged, last_word) if result not in (None, UNFINISHED)]
        if len(set(stated)) > 1 and set(stated) & set(WINS):
            raise UsageError(f"the Result tag says {tagged}, but the moves end with {last_word}")
        if not stated and self.resigned and not self.game.over:
            return WINS[1 - self.game.mover]
        return stated[0] if stated else tagged or last_word


class _Reader:
    def __init__(self, origin: str) -> None:
        self.found: list[ParseResult] = []
        self._origin = origin
        self._builder: _GameBuilder | None = None
        self._games = self._line = 0
        self._has_text = self._after_blank = False
        self._line_is_whole = True
        #: Whether the token in hand is the last before the file stops in mid-line.
        self._at_cut = False
        #: Whether the last game had a result after its moves, as the next one then should.
        self._ends_with_results = False
        #: Whether bare lists of one line each have followed each other.
        self._one_game_a_line = False
        #: The line on which the open comment began.
        self._comment: int | None = None
        self._variations = 0

    def read(self, line: str, following: str) -> Iterator[None]:
        """Pauses after each token, for `found` to be emptied: one line may hold many games."""
        self._line += 1
        self._line_is_whole = line.endswith("\n")
        blank = not line.strip()
        if self._comment:
            yield from self._read_tokens(self._after_comment(line))
        elif not blank and (self._builder or self._begins_a_game(line)):
            if self._begins_another_list(line, following):
                self._close(None)
            yield from self._read_tokens(line)
        self._has_text |= not blank
        self._after_blank = blank
        yield

    def end(self) -> None:
        builder = self._builder
        if builder and not builder.spoiled and self._ends_with_results:
            if not builder.has_moves:
                self._spoil("the game has no end", cut_off=True)
            elif not builder.ended and value_of(builder.tags, "Result") != "?":
                self._warn(
                    "the last game lacks the result that ends the others, and may be cut off"
                )
        if self._comment:
            self._abandon_comment()
        self._close(None)
        if self._has_text and not self._games:
            raise UsageError(
                f"{self._origin} holds no games: expected Pente PGN or JSON Lines records"
            )

    # What kind of line it is.

    def _begins_a_game(self, line: str) -> bool:
        """Whether a line between games is to be read. If not, it is a title."""
        if _SGF.match(line):
            raise UsageError(
                f"{self._origin}, line {self._line}: this is SGF, which is not read: "
                "save the games as PGN, or list their points, as in K10 L9 N10"
            )
        if match_tag(line) or re.search(r'^\s*([{;%#]|//)|\[.*"|"\]', line[:200]):
            return True
        moves, others = _count_words(line)
        if moves > others or _FIRST_NUMBER.match(line):
            return True
        if not self._line_is_whole and line.startswith("["):
            self._spoil("the tag has no end", cut_off=self._games > 0)
        elif any(_count_points(run) > 1 for run in _POINTS.findall(line[:_GLANCE])):
            self._warn("moves among other words are taken for a title; give a game its own line")
        return False

    def _begins_another_list(self, line: str, following: str) -> bool:
        """Bare lists may have nothing between them but that each begins with the centre stone."""
        builder, blank = self._builder, self._after_blank
        if not builder or builder.tags or not builder.has_moves or self._variations:
            return False
        if not _CENTRE_FIRST.match(line) or not (blank or _count_words(line)[0] > 1):
            builder.breaks |= {blank} if _count_words(line)[0] else set()
            return False
        if builder.ended or builder.game.board.flat[builder.game.codes[0]]:
            self._one_game_a_line = not blank and not builder.breaks
            return True
        # The centre stone was captured, so the game could go on there. The file's habits decide.
        if builder.number or blank in builder.breaks:
            return False
        if blank or self._one_game_a_line or _CENTRE_FIRST.match(following):
            return True
        self._warn("K10 is read as the same game's next move; put a blank line before a new game")
        return False

    def _after_comment(self, line: str) -> str:
        """What is left of a line that begins inside a comment."""
        builder, tag = self._builder, match_tag(line)
        # The next game's first tag ends it, or one forgotten brace would swallow that game.
        if builder and tag and tag[0] == builder.first_tag and "}" not in line:
            self._abandon_comment()
            return line
        _, closed, rest = line.partition("}")
        if closed:
            self._comment = None
        return rest

    def _abandon_comment(self) -> None:
        self._spoil(f"the comment that opens on line {self._comment} has no closing }}")
        self._comment = None

    def _separates_moves(self, rest: str) -> bool:
        """Whether a semicolon with `rest` after it separates moves. If not, it begins a comment."""
        if not any(map(_is_mostly_moves, rest[:_GLANCE].split(";"))):
            return False
        # After a numbered round, moves that go on with the game have a number or a result too.
        kinds = {token.lastgroup for token in _TOKEN.finditer(rest[:_GLANCE])}
        full = self._builder is not None and self._builder.round_is_full
        return not full or bool(kinds & {"number", "word"})

    # The tokens of a line.

    def _read_tokens(self, line: str) -> Iterator[None]:
        position, has_separators = 0, False
        while token := _TOKEN.match(line, position):
            kind, position = str(token.lastgroup), token.end()
            with self._guarded():
                if kind == "tag":
                    tag = match_tag(line, token.start(kind))
                    position = tag[2] if tag else len(line)
                    self._at_cut = not tag and not self._line_is_whole
                    self._take_tag(tag)
                elif kind == "semicolon":
                    has_separators = has_separators or self._separates_moves(line[position:])
                    if not has_separators:
                        self._take("remark", line[position:])
                        position = len(line)
                else:
                    self._at_cut = position == len(line) and self._ends_with_results
                    self._take(kind, token[kind])
            yield

    def _take_tag(self, tag: tuple[str, str, int] | None) -> None:
        old = self._builder
        if old and (old.has_moves or self._variations or (tag and tag[0] == old.first_tag)):
            self._close(None)
        builder = self._open()
        if not tag:
            raise UsageError('a tag is written [Name "value"], on one line')
        builder.add_tag(*tag[:2])

    def _take(self, kind: str, text: str) -> None:
        playing = self._builder if self._builder and self._builder.has_moves else None
        if kind == "comment":
            if not text.endswith("}"):
                self._comment = self._line
            elif playing and not self._variations and (tactic := _TACTIC.search(text)):
                playing.add_tactic(tactic[1])
        elif kind == "remark":
            if playing and _is_mostly_moves(text.lstrip(" #/%;")):
                self._warn("what looks like moves is taken for a comment; put a comment in braces")
        elif kind == "variation":
            self._variations = max(0, self._variations + (1 if text == "(" else -1))
        elif self._variations:
            self._variations -= kind == "number" and text.endswith(")") and "." not in text
        elif kind == "number":
            self._take_number(text)
        elif kind == "word" and (result := parse_result(text)):
            self._at_cut = False
            self._close(result)
        elif kind == "word" and text.lower().rstrip(".!") in _RESIGNATIONS:
            builder = self._open()
            builder.has_moves = builder.resigned = True
        elif kind in ("move", "word"):
            self._open().add_move(text)

    def _take_number(self, text: str) -> None:
        number, is_blacks = int(re.sub(r"\D", "", text)), "…" in text or text.count(".") > 1
        old = self._builder
        again = number == 1 and not is_blacks and old and old.has_moves
        # Games without tags need nothing between them. Within one with tags, this is a mistake.
        if old and again and (old.ended or (not old.tags and old.game.plies > 1)):
            self._close(None)
        self._open().add_number(number, is_blacks=is_blacks)

    # Beginning and ending games.

    def _open(self) -> _GameBuilder:
        if not self._builder:
            self._builder = _GameBuilder()
            self._games += 1
        return self._builder

    def _close(self, result: str | None) -> None:
        if self._variations:
            self._spoil("a variation has no closing bracket")
        if builder := self._builder:
            with self._guarded():
                if not (builder.spoiled or builder.tags or builder.has_moves):
                    self._games -= 1  # it was only a stray number
                elif not builder.spoiled:
                    self.found.append(builder.finish(result))
            self._ends_with_results = result is not None
        self._builder, self._variations = None, 0

    def _spoil(self, problem: str, *, cut_off: bool = False) -> None:
        builder = self._open()
        if not builder.spoiled:
            builder.spoiled = True
            self.found.append(BadGame(self._line, problem, cut_off))

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """An error spoils the game in hand, and reading goes on."""
        try:
            yield
        except UsageError as error:
            self._spoil(str(error), cut_off=self._at_cut and self._games > 1)

    def _warn(self, doubt: str) -> None:
        _log.warning("warning: %s, line %d: %s", self._origin, self._line, doubt)


def _count_words(text: str) -> tuple[int, int]:
    """How many of the words are points or results, and how many are anything else."""
    moves = others = 0
    for token in _TOKEN.finditer(text[:_GLANCE]):
        word = token["word"]
        if token["move"] or (word and (parse_result(word) or word.lower() in _RESIGNATIONS)):
            moves += 1
        elif word and _POINTS.fullmatch(word):
            moves += _count_points(word)
        elif word:
            others += not _OFFSET.fullmatch(word)
    return moves, others


def _is_mostly_moves(text: str) -> bool:
    """More so than a remark such as "L9 or M9"."""
    moves, others = _count_words(text)
    return moves > 2 * others


def _count_points(text: str) -> int:
    return sum(map(str.isalpha, text))
