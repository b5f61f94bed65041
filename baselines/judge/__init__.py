"""The judge: a player that rates every position of a game and finds the moves that lost value.

A move's loss is the value of the judge's move less that of the played one, both for the mover.
How those two are measured differs by game: see `_QuintaReview` and `_QuarkReview`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.player import move_of, one_hot_policy
from quintaquark.baselines.specs import Spec, canonical_spec, is_text, load_player, split_spec
from quintaquark.games import Game, Quark, Quinta, UsageError
from quintaquark.games.game import Move
from quintaquark.games.quark.layouts import FACING_LETTERS
from quintaquark.games.quark.rules import SLOTS
from quintaquark.games.quinta.events import WINNING, outlooks
from quintaquark.games.quinta.rules import PAIRS_TO_WIN

if TYPE_CHECKING:
    from quintaquark.games.records import Record

__all__ = ["Analysis", "Judge", "Mistake", "Piece", "Verdict"]

#: Called with the steps done and their total. An exception from it cancels the analysis.
Progress = Callable[[int, int], None]
GameType = TypeVar("GameType", bound=Game)

PHASES = OPENING, MIDDLEGAME, ENDGAME = "opening", "middlegame", "endgame"
FACING_NAMES = ("up", "right", "down", "left")
#: The length of the line that a mistake comes with.
_LINE_PLIES = 5
#: Below this value, the game counts as lost already.
_LOST = -0.9
#: For the deciding move, the weight of value that was later regained or that was only a lead.
_PASSING_LOSS_WEIGHT = 0.1


class Verdict(NamedTuple):
    """The judge's view of one position. All but the value are None once the game is over.

    Attributes:
        value: For side 0, from -1 (lost) to 1 (won).
        move: The judge's move, as `game.play` takes it.
        best: The same in notation.
        probabilities: Shaped like `game.legal_mask()`.
    """

    value: float
    move: Move | None = None
    best: str | None = None
    probabilities: NDArray[np.float32] | None = None


class Piece(NamedTuple):
    """The Quark piece whose facing cost the most in a turn.

    Attributes:
        square: Its `(row, col)` before the turn.
        strength: 1, 2, 4 or 8.
        played: The facing that it was given, 0 to 3 clockwise from up as the board lies.
        best: The better facing.
    """

    square: tuple[int, int]
    strength: int
    played: int
    best: int


class Mistake(NamedTuple):
    """A move that was worth less than the judge's.

    Attributes:
        ply: The number of moves before it.
        side: Who made it, 0 or 1.
        played: The move, as `game.parse_move` takes it.
        best: The better move.
        loss: The value that its side lost, from 0 to 2.
        kind: Such as "ignored open three" or "hanging piece".
        phase: "opening", "middlegame" or "endgame".
        line: The judge's play from the position before the mistake. It begins with `best`.
        piece: The piece at fault in Quark. None in Quinta.
        text: The kind and the better move, as a sentence.
    """

    ply: int
    side: int
    played: str
    best: str
    loss: float
    kind: str
    phase: str
    line: tuple[str, ...]
    piece: Piece | None
    text: str


class Analysis(NamedTuple):
    """What the judge found in one game.

    Attributes:
        judge: Its name.
        values: Side 0's value from -1 to 1, at the start and after each move.
        mistakes: Those of both sides, worst first.
        deciding: The loser's mistake that the game turned on. None if nobody lost, if the loser
            forfeited, or if the judge knows no better move for it anywhere.
        value_lost: By side, summed over all its moves.
    """

    judge: str
    values: tuple[float, ...]
    mistakes: tuple[Mistake, ...]
    deciding: Mistake | None
    value_lost: tuple[float, float]


class Judge:
    """A player with values, used to rate positions and moves. One thread may use it at a time.

    Args:
        player: A player or its spec. Its values are cut to the range from -1 to 1. Unless `nodes`
            is given, Quinta's champion searches less than it does in play.
        game: The game's name, or a game whose board the player must be able to play.

    Raises:
        UsageError: If the player has no values.
    """

    def __init__(self, player: Spec = "champion", game: str | Game = "quinta") -> None:
        review = _REVIEWS.get(game if isinstance(game, str) else game.name)
        if review and isinstance(player, str) and is_text(player):
            target, options = split_spec(canonical_spec(player))
            if re.fullmatch(r"champion-v\d+", target.lower()) and not options:
                player = target + review.champion_options
        self.player = load_player(player, game)
        self.name: str = (
            canonical_spec(player) if is_text(player) else getattr(self.player, "name", "")
        ) or type(player).__name__
        self._entrant: Entrant | None = None
        if not hasattr(self.player, "assess"):
            raise self._without_values()

    def view(self, game: Game) -> Verdict:
        """Rate one position.

        Args:
            game: It may be over.

        Returns:
            The judge's value and move.
        """
        if game.over:
            return Verdict(_outcome(game, 0))
        opinion = self._opinion(game)
        move = move_of(game, np.array([opinion.code]))
        return Verdict(
            opinion.value * (1 - 2 * game.mover),
            move,
            _REVIEWS[game.name].notation(game, opinion.code),
            one_hot_policy(game, move) if opinion.policy is None else opinion.policy,
        )

    def analyse(
        self, game: "Game | Record", opening_plies: int = 0, progress: Progress | None = None
    ) -> Analysis:
        """Rate a whole game.

        Args:
            game: A game at its last position, or a record.
            opening_plies: How many moves were dealt, and so are nobody's mistake. A record
                brings its own.
            progress: Called often with the steps done and their total. Raise from it to cancel.

        Returns:
            The values and the mistakes.
        """
        winner = game.winner
        if not isinstance(game, Game):
            opening_plies, game = game.opening_plies, game.replay()
        # The position that a player forfeited in says nothing about the moves that led to it.
        loser = None if winner is None or game.ending == "illegal" else 1 - winner
        review = _REVIEWS[game.name](self, game.at(game.plies), progress or (lambda *_: None))
        return review.analysis(opening_plies, loser)

    def _opinion(self, game: Game, seed: int = 0) -> "_Opinion":
        self._entrant = self._entrant or Entrant(self.player, game)
        answer = self._entrant.ask(game, seed) if seed else self._entrant.review(game)
        if answer.value is None:
            raise self._without_values()
        return _Opinion(game.move_code(answer.move), min(max(answer.value, -1), 1), answer.policy)

    def _without_values(self) -> UsageError:
        return UsageError(
            f"the player {self.name} gives no values, so it cannot judge: "
            "use champion, search or an agent with a value head"
        )


class _Opinion(NamedTuple):
    code: int
    #: For the mover.
    value: float
    policy: NDArray[np.float32] | None


class _Slip(NamedTuple):
    """A move with any loss at all. The worst become mistakes."""

    loss: float
    ply: int
    side: int
    #: The mover's value after its move.
    after: float
    #: Move codes: the better move, and as much of the line after it as is known.
    line: list[int]


def _outcome(game: Game, side: int) -> float:
    return 0.0 if game.winner is None else 1.0 if game.winner == side else -1.0


def _after(game: GameType, *codes: int) -> GameType:
    game = game.copy()
    game.play_codes(codes)
    return game


class _Review(ABC, Generic[GameType]):
    """The analysis of one game. A subclass is all that the judge knows about a kind of game."""

    #: What is added to the spec of a champion that judges.
    champion_options: ClassVar[str] = ""

    def __init__(self, judge: Judge, game: GameType, progress: Progress) -> None:
        self.judge, self.game, self.progress = judge, game, progress
        self.ask, self.codes = judge._opinion, game.codes.tolist()

    @abstractmethod
    def rate(self, first_ply: int) -> tuple[list[float], list[_Slip]]:
        """Side 0's value in each position, and the slips from `first_ply` on."""

    @abstractmethod
    def select(self, slips: list[_Slip]) -> tuple[list[_Slip], list[_Slip]]:
        """Of slips that are sorted worst first: those to report, and those that may decide."""

    @abstractmethod
    def explain(self, position: GameType, slip: _Slip) -> tuple[str, str, Piece | None]:
        """A slip's kind, what would have been better in words, and the piece at fault."""

    @abstractmethod
    def phase(self, position: GameType) -> str: ...

    @staticmethod
    @abstractmethod
    def notation(position: Any, code: int) -> str: ...

    def analysis(self, first_ply: int, loser: int | None) -> Analysis:
        values, slips = self.rate(first_ply)
        slips.sort(key=lambda slip: (-slip.loss, slip.ply))
        reported, candidates = self.select(slips)
        deciding = self._deciding([slip for slip in candidates if slip.side == loser], values)
        plies = {slip.ply for slip in [*reported, deciding] if slip}
        mistakes = {slip.ply: self._mistake(slip) for slip in slips if slip.ply in plies}
        first, second = (sum(slip.loss for slip in slips if slip.side == side) for side in (0, 1))
        return Analysis(
            self.judge.name,
            tuple(map(float, values)),
            tuple(mistakes.values()),
            mistakes[deciding.ply] if deciding else None,
            (float(first), float(second)),
        )

    def _deciding(self, slips: list[_Slip], values: list[float]) -> _Slip | None:
        """The loser's slip that lost the most for good, counted from an even game downwards."""
        if not slips:
            return None
        own = np.array(values) * (1 - 2 * slips[0].side)
        best_ahead = np.maximum.accumulate(own[::-1])[::-1]

        def weight(slip: _Slip) -> float:
            lasting = min(slip.after + slip.loss, 0) - max(slip.after, best_ahead[slip.ply + 1])
            return float(max(lasting, 0) + _PASSING_LOSS_WEIGHT * slip.loss)

        return max(slips, key=weight)

    def _mistake(self, slip: _Slip) -> Mistake:
        position = self.game.at(slip.ply)
        kind, advice, piece = self.explain(position, slip)
        text = f"{kind.capitalize()}: {advice}."
        if slip.after + slip.loss < _LOST:
            text += " The position was very bad already."
        line: list[str] = []
        cursor, known = position.copy(), iter(slip.line)
        while len(line) < _LINE_PLIES and not cursor.over:
            code = next(known) if len(line) < len(slip.line) else self.ask(cursor).code
            line.append(self.notation(cursor, code))
            cursor.play_code(code)
        return Mistake(
            ply=slip.ply,
            side=slip.side,
            played=self.notation(position, self.codes[slip.ply]),
            best=line[0],
            loss=float(slip.loss),
            kind=kind,
            phase=self.phase(position),
            line=tuple(line),
            piece=piece,
            text=text,
        )


class _QuintaReview(_Review[Quinta]):
    """Goes through the game backwards, so that each position is rated with hindsight.

    A search often sees a forced win only some moves after it became unavoidable. So a position is
    worth the better of the played move, whose value is known from the positions after it, and the
    judge's alternatives. Where the played move looks much worse, an alternative must keep its value
    while the judge plays on from it. If none does, the blame passes to an earlier move.
    """

    champion_options = ",nodes=1500"
    #: The judge's values are scaled to this. Beyond it lie games that end within five plies, each
    #: of which counts for a little, so that even in a lost game a quicker loss is worse.
    _HORIZON, _PER_PLY = 0.99, 0.002
    #: The apparent loss from which alternatives are played out, and the most that are tried.
    _SUSPECT_LOSS, _ALTERNATIVES = 0.15, 3
    _LEAST_LOSS = 0.15
    #: The moves that make up the opening, and those before the endgame.
    _OPENING_PLIES, _MIDDLEGAME_PLIES = 12, 30
    _OPEN_THREE = re.compile(r"(?=\.(?:XXX\.|XX\.X|X\.XX|\.XXX)\.)")

    def rate(self, first_ply: int) -> tuple[list[float], list[_Slip]]:
        plies, slips = self.game.plies, []
        values: list[float] = []
        for ply in range(plies, -1, -1):
            self.progress(plies - ply, plies + 1)
            position = self.game.at(ply)
            value, opinion = self._value(position)
            if opinion and first_ply <= ply < plies:
                played = self._backed_up(values[-1])
                value, line = self._best_alternative(position, opinion, value, played)
                if value > played:
                    slips.append(_Slip(value - played, ply, position.mover, played, line))
            values.append(value)
        return [-value if ply % 2 else value for ply, value in enumerate(values[::-1])], slips

    def _value(self, position: Quinta) -> tuple[float, _Opinion | None]:
        """For the mover, and with the judge's opinion unless the game is over."""
        if position.over:
            return _outcome(position, position.mover), None
        opinion = self.ask(position)
        return self._HORIZON * opinion.value, opinion

    def _backed_up(self, value: float) -> float:
        """A position's value for the side that moved into it."""
        if abs(value) <= self._HORIZON:
            return -value
        return -float(np.sign(value)) * max(self._HORIZON, round(abs(value) - self._PER_PLY, 9))

    def _best_alternative(
        self, position: Quinta, opinion: _Opinion, expected: float, played: float
    ) -> tuple[float, list[int]]:
        """The position's value, and the line that reaches it unless the played move does."""
        point, differs = self.codes[position.plies], opinion.code != self.codes[position.plies]
        if expected - played < self._SUSPECT_LOSS and not (differs and self._is_decided(played)):
            return (max(expected, played) if differs else played), [opinion.code]
        weights = np.zeros(0) if opinion.policy is None else opinion.policy * position.legal_mask()
        ranked = [opinion.code, *np.argsort(-weights)[: np.count_nonzero(weights)].tolist()]
        best: tuple[float, list[int]] = played, []
        for other in [one for one in dict.fromkeys(ranked) if one != point][: self._ALTERNATIVES]:
            value, line = self._play_out(position, other)
            # Playing on may refute a move, but short of a win it cannot better the judge's value.
            value = value if value > self._HORIZON else min(value, expected)
            best = max(best, (value, line), key=lambda found: found[0])
            if best[0] > expected - self._SUSPECT_LOSS:
                break
        return best

    def _play_out(self, position: Quinta, point: int) -> tuple[float, list[int]]:
        """A move's value after the judge has played on for both sides, and that line."""
        line, position = [point], _after(position, point)
        value, opinion = self._value(position)
        while opinion and len(line) < _LINE_PLIES - 1:
            line.append(opinion.code)
            position.play_code(opinion.code)
            value, opinion = self._value(position)
        for _ in line:
            value = self._backed_up(value)
        return value, [*line, opinion.code] if opinion else line

    def _is_decided(self, value: float) -> bool:
        return abs(value) > self._HORIZON - 1e-4

    def select(self, slips: list[_Slip]) -> tuple[list[_Slip], list[_Slip]]:
        return [
            slip
            for slip in slips
            if slip.loss >= self._LEAST_LOSS or self._blunder(self.game.at(slip.ply), slip)
        ], slips

    def _blunder(self, position: Quinta, slip: _Slip) -> str | None:
        """The kind of a slip that the rules alone show."""
        played, better = _after(position, self.codes[slip.ply]), _after(position, slip.line[0])
        if played.over or better.over:
            return "missed win" if better.winner == slip.side else None
        played_loses, better_loses = (
            outlooks(one.states)[0] == WINNING for one in (played, better)
        )
        if played_loses and not better_loses:
            return "ignored four" if self._has_four(played, 1 - slip.side) else "allowed fifth pair"
        threes = [self._open_threes(one, 1 - slip.side) for one in (position, played)]
        if 0 < threes[0] <= threes[1] and slip.after < _LOST:
            return None if self._has_four(played, slip.side) else "ignored open three"
        return None

    def explain(self, position: Quinta, slip: _Slip) -> tuple[str, str, Piece | None]:
        point, best = self.codes[slip.ply], slip.line[0]
        advice = f"{self.notation(position, best)} was better than {self.notation(position, point)}"
        return self._blunder(position, slip) or self._deeper_kind(position, slip), advice, None

    def _deeper_kind(self, position: Quinta, slip: _Slip) -> str:
        before = slip.after + slip.loss
        if before > 0 and self._is_decided(before):
            return "missed forced win"
        played, better = _after(position, self.codes[slip.ply]), _after(position, slip.line[0])
        if better.pairs[slip.side] > played.pairs[slip.side]:
            return "missed capture"
        for one in (played, better):
            if not one.over:
                one.play_code(self.ask(one).code)
        if played.pairs[1 - slip.side] > better.pairs[1 - slip.side]:
            return "allowed capture"
        return "allowed forced win" if self._is_decided(slip.after) else "positional"

    def _rows(self, position: Quinta, side: int) -> str:
        """Every line of the board, with X for the stones of `side` and O for the other's."""
        board = np.array([*".XO"])[position.board * (1 - 2 * side)]
        offsets = range(1 - position.size, position.size)
        diagonals = [grid.diagonal(offset) for grid in (board, board[::-1]) for offset in offsets]
        return "|".join("".join(line) for line in [*board, *board.T, *diagonals])

    def _open_threes(self, position: Quinta, side: int) -> int:
        """The ways in which `side` could make an open four."""
        return len(self._OPEN_THREE.findall(self._rows(position, side)))

    def _has_four(self, position: Quinta, side: int) -> bool:
        rows = self._rows(position, side)
        return any("X" * count + "." + "X" * (4 - count) in rows for count in range(5))

    def phase(self, position: Quinta) -> str:
        if position.plies >= self._MIDDLEGAME_PLIES or max(position.pairs) == PAIRS_TO_WIN - 1:
            return ENDGAME
        return OPENING if position.plies < self._OPENING_PLIES else MIDDLEGAME

    @staticmethod
    def notation(position: Quinta, code: int) -> str:
        return position.square_name(*divmod(code, position.size))


class _QuarkReview(_Review[Quark]):
    """Compares the positions that the played turn and a better one lead to.

    A turn has so many forms that the judge's own is only one good turn among many. So a risk
    network, such as the champion's, amends the played turn piece by piece instead. Its own turn
    counts only where that is clearly better still, as when pieces had to attack together.
    """

    _LEAST_LOSS, _MOST_MISTAKES = 0.005, 5
    #: By how much the judge's own turn must beat the amended one, and with how many seeds.
    _CLEAR_GAIN, _SEEDS = 0.03, 4

    def __init__(self, judge: Judge, game: Quark, progress: Progress) -> None:
        from quintaquark.baselines.quark.risk_player import RiskPlayer  # slow to import

        super().__init__(judge, game, progress)
        self._risks = judge.player if isinstance(judge.player, RiskPlayer) else None

    def rate(self, first_ply: int) -> tuple[list[float], list[_Slip]]:
        position, values, slips = self.game.at(0), [], []
        for ply, code in enumerate(self.codes):
            self.progress(ply, len(self.codes) + 1)
            opinion = self.ask(position)
            values.append(opinion.value * (1 - 2 * position.mover))
            if ply >= first_ply and opinion.code != code:
                played = self._rated(position, code)
                value, best = self._better_turn(position, opinion.code)
                if value > played:
                    slips.append(_Slip(value - played, ply, position.mover, played, [best]))
            position.play_code(code)
        return [
            *values,
            values[-1] if position.truncated else self.judge.view(position).value,
        ], slips

    def _rated(self, position: Quark, code: int) -> float:
        """The mover's value after a turn."""
        after = _after(position, code)
        if self._risks and (not after.over or after.truncated):
            return self._risks.rate(position, code)
        return _outcome(after, position.mover) if after.over else -self.ask(after).value

    def _better_turn(self, position: Quark, own: int) -> tuple[float, int]:
        best = self._rated(position, own), own
        if not self._risks:
            return best
        code = self._risks.amend(position, self.codes[position.plies])
        amended = self._rated(position, code), code
        for seed in range(1, self._SEEDS):
            if best[0] > amended[0] + self._CLEAR_GAIN:
                own = self.ask(position, seed).code
                best = min(best, (self._rated(position, own), own))
        return best if best[0] > amended[0] + self._CLEAR_GAIN else amended

    def select(self, slips: list[_Slip]) -> tuple[list[_Slip], list[_Slip]]:
        large = [slip for slip in slips if slip.loss >= self._LEAST_LOSS]
        red, blue = ([slip for slip in large if slip.side == side] for side in (0, 1))
        reported = red[: self._MOST_MISTAKES] + blue[: self._MOST_MISTAKES]
        return reported, reported

    def explain(self, position: Quark, slip: _Slip) -> tuple[str, str, Piece | None]:
        codes = self.codes[slip.ply], slip.line[0]
        played, better = (move_of(position, np.array([code])) for code in codes)

        def gain(square: tuple[int, int]) -> float:
            """Of one piece's better facing, in either turn: a joint attack shows only in one."""
            mended, spoilt = played.copy(), better.copy()
            mended[square], spoilt[square] = better[square], played[square]
            first, second = (self._rated(position, position.move_code(m)) for m in (mended, spoilt))
            return first - second

        square = max(((row, col) for row, col in np.argwhere(played != better).tolist()), key=gain)
        strength = abs(int(position.board[square]))
        piece = Piece(square, strength, int(played[square]), int(better[square]))
        advice = (
            f"the {strength} on {position.square_name(*square)} should have faced "
            f"{FACING_NAMES[piece.best]}, not {FACING_NAMES[piece.played]}"
        )
        spoilt = better.copy()
        spoilt[square] = piece.played
        # The kind is that of the named piece's fault, or else of the whole turn's.
        kind = self._kind(position, position.move_code(spoilt), codes[1])
        return kind or self._kind(position, *codes) or "positional", advice, piece

    def _kind(self, position: Quark, worse: int, better: int) -> str | None:
        side, outcomes = position.mover, (_after(position, worse), _after(position, better))
        if outcomes[1].winner == side != outcomes[0].winner:
            return "missed win"
        for one in outcomes:
            if not one.over:
                one.play_code(self.ask(one).code)
        taken = np.subtract(outcomes[1].captures, outcomes[0].captures)
        missed, hung = taken[side], -taken[1 - side]
        if max(missed, hung) <= 0:
            return None
        return "missed capture" if missed > hung else "hanging piece"

    def phase(self, position: Quark) -> str:
        if sum(position.captures) >= sum(position.strengths):
            return ENDGAME
        return MIDDLEGAME if any(position.captures) else OPENING

    @staticmethod
    def notation(position: Quark, code: int) -> str:
        own, letters = position.legal_mask()[..., 1], np.full(SLOTS, ".")
        facings = move_of(position, np.array([code]))[own]
        letters[position.slots[own]] = np.array([*FACING_LETTERS])[facings]
        return "".join(letters)


_REVIEWS: dict[str, type[_Review[Any]]] = {"quinta": _QuintaReview, "quark": _QuarkReview}
