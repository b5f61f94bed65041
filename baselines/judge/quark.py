"""Quark's mistakes: priced by their lines, and named by the piece that falls in only one of them.

A line's positions are the one before the turn, and the one after each of its plies.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from quintaquark.baselines.judge import common
from quintaquark.baselines.judge.common import Candidate, Drop, Mistake, Piece, Square, after, along
from quintaquark.baselines.quark.search import value_of_lead
from quintaquark.games import Quark
from quintaquark.games.quark.events import DEFINITIONS, HANGING_PIECE, MISSED_CAPTURE, piece_events
from quintaquark.games.quark.game import FACING_NAMES
from quintaquark.games.quark.rules import FACED, FACINGS, SIZE, SLOTS
from quintaquark.games.quinta import events as quinta

#: A piece, by its side and its slot.
PieceId = tuple[int, int]

#: The least loss of a mistake, and the least that a piece's other facing must gain to be kept.
_LEAST_LOSS, _LEAST_GAIN = 0.01, 0.01
#: How far a position's value may lie from the judge's own view of it.
_MOST_DRIFT = 0.15
#: Which turn of a line it is, for as many turns a side as a line has.
_ORDINALS = "first", "second", "third", "fourth", "fifth", "sixth"
#: For each pair of lines that is tried, how many of their plies the judge searches in full.
_FULL_PLIES = 1, 3, 0
#: A risk network must better the played turn with each of so many seeds.
_SEEDS = 5
#: From this gain on, it looks for a turn that is better still.
_CLEAR_GAIN = 0.03
#: A turn endangers a piece if it adds this much to the piece's risk of capture.
_LEAST_RISK = 0.1
#: Without risks, a turn is taken to endanger the pieces within so many steps of a changed one.
_NEAR = 2
#: The two bits of each slot in a turn's code, and the codes in which all pieces face one way.
_MASKS: list[int] = (3 << 2 * np.arange(SLOTS)).tolist()
_ALL_ALIKE: list[int] = (np.arange(FACINGS)[:, None] << 2 * np.arange(SLOTS)).sum(1).tolist()

_KINDS = {
    quinta.MISSED_WIN: quinta.DEFINITIONS[quinta.MISSED_WIN],
    "blocked retreat": "A piece falls, and a friend stands on the square that it needed.",
    HANGING_PIECE: DEFINITIONS[HANGING_PIECE],
    "bad trade": "A piece takes part in a capture, and falls to the reply.",
    "trapped piece": "Later in the refutation a piece can reach no safe square, and falls.",
    "exposed piece": "A piece falls in the refutation in any other way.",
    MISSED_CAPTURE: DEFINITIONS[MISSED_CAPTURE],
    "escaped piece": "An enemy piece falls in the better line in any other way.",
    common.POSITIONAL: "None of the other kinds.",
}


class QuarkAnalyser(common.Analyser[Quark]):
    """Compares the played turn with the part of the judge's own turn that matters.

    The judge's turn differs from a good one in many pieces that could go either way. So each piece
    gets its played facing back, unless that costs value. What is left is the better turn.
    Where the judge's choice varies, its worst counts: a turn that it might play is no mistake.
    """

    kinds = _KINDS

    @functools.cached_property
    def _network(self) -> Any:
        """The `RiskLines` of a judge that has a risk network, or None."""
        from quintaquark.baselines.judge import risk_lines  # slow to import
        from quintaquark.baselines.quark.risk_player import RiskPlayer

        has_risks = isinstance(self.player, RiskPlayer)
        return risk_lines.RiskLines(self.player, self.game) if has_risks else None

    def _line(self, position: Quark, code: int, plies: int) -> tuple[list[int], list[float]]:
        """A turn and the judge's quick play after it, with the mover's values along the way."""
        if self._network:
            return self._network.line(position, code, plies)  # type: ignore[no-any-return]
        codes, values, game = [code], [], after(position, code)
        while not game.over:
            answer = self.ask_quickly(game)
            values.append((answer.value or 0) * (1 if game.mover == position.mover else -1))
            if len(codes) == plies:
                break
            codes.append(game.move_code(answer.move))
            game.play_code(codes[-1])
        return codes, values

    def _prices(self, position: Quark) -> Callable[[int], float]:
        """What a turn is worth by its line, up to the reply.

        That is the mean of the judge's two values and of the strength that is left on the board.
        The last makes a piece that is taken cost more than one that is only likely to be.
        """

        @functools.cache
        def price(code: int) -> float:
            codes, values = self._line(position, code, 2)
            end, side = after(position, *codes), position.mover
            if end.over and not end.truncated:
                return common.outcome(end, side)
            lead = end.strengths[side] - end.strengths[1 - side]
            return (sum(values) + value_of_lead(lead)) / (len(values) + 1)

        return price

    def evaluate(self, first_ply: int) -> tuple[list[float], list[Drop]]:
        """Backwards: the value before a mistake is that after it, plus the better turn's gain."""
        plies, drops = self.game.plies, []
        values = [0.0] * plies + [self._value(self.game)]
        for ply in range(plies - 1, -1, -1):
            self.progress(plies - ply, plies + 1)
            position, played = self.game.at(ply), -values[ply + 1]
            values[ply] = own = self._value(position)
            if ply < first_ply:
                continue
            better, gain = self._better_turn(position)
            before = min(max(played + gain, own - _MOST_DRIFT), own + _MOST_DRIFT, 1)
            if after(position, better).winner == position.mover:
                before = 1
            if min(gain, before - played) >= _LEAST_LOSS:
                values[ply] = before
                drops.append(Drop(ply, position.mover, before, played, [better]))
        return values, drops

    def _value(self, position: Quark) -> float:
        """The judge's own view, for the mover."""
        if position.truncated:
            return -self._value(position.at(position.plies - 1))
        if position.over:
            return common.outcome(position, position.mover)
        return self.ask(position).value or 0

    def _better_turn(self, position: Quark) -> tuple[int, float]:
        """The better turn, and what it gains on the played one."""
        played, price, turns = self.codes[position.plies], self._prices(position), []
        for seed in range(_SEEDS if self._network else 1):
            if seed:
                turn = self._network.turn(position, seed)
            else:
                turn = position.move_code(self.ask(position).move)
            # The estimate is cheap, and settles most of the pieces. But it expects a reply.
            if self._network and not after(position, turn).over:
                estimate = functools.partial(self._network.estimate, position)
                turn = _pruned(_pruned(turn, played, estimate), played, estimate)
            if turn == played or price(turn) - price(played) < _LEAST_LOSS:
                return played, 0
            turns.append(turn)
        better = min((_pruned(turn, played, price) for turn in turns), key=price)
        if self._network and price(better) - price(played) >= _CLEAR_GAIN:
            amended = _pruned(self._network.amend(position, better), played, price)
            better = max(better, amended, key=price)
        return better, price(better) - price(played)

    def explain(self, position: Quark, drop: Drop) -> Mistake:
        played, better, price = self.codes[drop.ply], drop.line[0], self._prices(position)

        def cost(code: int) -> float:
            """Of a turn in place of the better one, on the scale of the loss."""
            return drop.loss * max(price(better) - price(code), 0) / (price(better) - price(played))

        changed = [slot for slot, mask in enumerate(_MASKS) if (played ^ better) & mask]
        costs = {slot: cost(_with_slot(better, played, slot)) for slot in changed}
        ranked = sorted(changed, key=lambda slot: -costs[slot])
        # The costliest piece is named, or one of half its cost if only that one's fault shows.
        lines = functools.cache(functools.partial(self._played_out, position))
        for slot in [*(one for one in ranked if 2 * costs[one] >= costs[ranked[0]]), ranked[0]]:
            worse = _with_slot(better, played, slot)
            suspects = self._endangered(position, worse, better, [slot])
            refutation, line, subject = _lines_that_differ(lines, played, better, suspects)
            if subject:
                suspects += self._endangered(position, played, better, changed)
                break
        culprit, share, others = (drop.side, slot), min(costs[slot], drop.loss), len(changed) - 1
        was, should = (_facing(position, code, slot) for code in (played, better))
        kind, story = _name(refutation, line, culprit, subject)
        advice = f"should have faced {FACING_NAMES[should]}, not {FACING_NAMES[was]}."
        words = [_piece_name(position, culprit), advice, *story]
        if others:
            words.append(
                f"That facing accounts for {share:.2f} of the turn's {drop.loss:.2f}, and the "
                f"better turn changes {others} more."
            )
        falls = _falls_in_one(refutation, line, suspects)
        squares = [[position.square_of(*one) for one in falls if one[0] == k] for k in (0, 1)]
        # The lines are equally long, and end with the last piece that falls in only one.
        end = max([2, *falls.values()]) + 1
        turns = {_with_slot(better, code, slot) for code in _ALL_ALIKE} - {worse, better}
        candidates = []
        for code in [better, *sorted(sorted(turns), key=cost)][: common.CANDIDATES]:
            label = f"facing {FACING_NAMES[_facing(position, code, slot)]}"
            value = max(drop.before - cost(code), -1)
            candidates.append(Candidate(after(position, code).notation[-1], label, value))
        text = " ".join(words)
        return self.mistake(drop, kind, text, refutation[:end], line[:end], candidates)._replace(
            piece=Piece(position.square_of(*culprit), _strength(position, culprit), was, should),
            victims=tuple(squares[drop.side]),
            targets=tuple(squares[1 - drop.side]),
            piece_loss=share,
            other_pieces=others,
        )

    def _endangered(
        self, position: Quark, worse: int, better: int, changed: list[int]
    ) -> list[PieceId]:
        """The mover's pieces that the worse turn puts at risk, and the foe's that it spares.

        The greatest stake comes first. Over a long line pieces fall all over the board, so only
        these are put down to the turn.
        """
        strengths, side = position.states["strength"][0], position.mover
        if self._network:
            risks = self._network.risks(position, worse) - self._network.risks(position, better)
            risks[1 - side] *= -1
        else:
            squares = np.array([[position.square_of(k, s) for s in range(SLOTS)] for k in (0, 1)])
            risks = abs(squares[:, :, None] - squares[side, changed]).sum(3).min(2) <= _NEAR
        pieces = np.argwhere((risks >= _LEAST_RISK) & (strengths > 0)).tolist()
        return sorted(((k, s) for k, s in pieces), key=lambda one: -strengths[one] * risks[one])

    def _played_out(self, position: Quark, code: int, plies: int, full: int) -> list[Quark]:
        """A line's positions. The judge searches the first `full` plies after the turn in full."""
        positions = [position]
        while len(positions) <= full and not (reached := after(positions[-1], code)).over:
            positions.append(reached)
            code = reached.move_code(self.ask(reached).move)
        rest = self._line(positions[-1], code, plies + 1 - len(positions))[0]
        return positions + along(positions[-1], rest)[1:]

    def phase(self, position: Quark) -> str:
        if sum(position.captures) >= sum(position.strengths):
            return common.ENDGAME
        return common.MIDDLEGAME if any(position.captures) else common.OPENING


def _with_slot(code: int, source: int, slot: int) -> int:
    """A turn with one piece facing as it does in another."""
    return code ^ (code ^ source) & _MASKS[slot]


def _pruned(better: int, played: int, value: Callable[[int], float]) -> int:
    """The better turn, with the played facing for each piece whose change gains too little."""
    kept = value(better)
    for slot in range(SLOTS):
        trial = _with_slot(better, played, slot)
        if trial != better and (found := value(trial)) > kept - _LEAST_GAIN:
            better, kept = trial, found
    return better


def _facing(position: Quark, code: int, slot: int) -> int:
    """As the board lies."""
    return ((code >> 2 * slot) + 2 * position.mover) % FACINGS


def _strength(position: Quark, piece: PieceId) -> int:
    return int(position.states["strength"][0][piece])


def _piece_name(position: Quark, piece: PieceId) -> str:
    return f"the {_strength(position, piece)} on {position.square_of(*piece)}"


def _lines_that_differ(
    lines: Callable[[int, int, int], list[Quark]], played: int, better: int, suspects: list[PieceId]
) -> tuple[list[Quark], list[Quark], PieceId | None]:
    """The positions of both lines, and the first suspect that falls in only one of them.

    More lines are tried while none falls, or only one of under half the first's strength.
    """
    tries = [(2 * len(_ORDINALS), full) for full in _FULL_PLIES] if suspects else []
    found: dict[int, tuple[list[Quark], list[Quark], PieceId]] = {}
    # Last, up to the reply alone: a piece that falls either way may be thrown away at once.
    for plies, full in [*tries, (2, 1)]:
        refutation, line = lines(played, plies, full), lines(better, plies, full)
        if falls := _falls_in_one(refutation, line, suspects):
            subject = min(falls, key=suspects.index)
            found.setdefault(suspects.index(subject), (refutation, line, subject))
            if 2 * _strength(line[0], subject) >= _strength(line[0], suspects[0]):
                break
    return found[min(found)] if found else (refutation, line, None)


def _falls_in_one(
    refutation: list[Quark], line: list[Quark], pieces: list[PieceId]
) -> dict[PieceId, int]:
    """Of `pieces`, the mover's that fall in the refutation alone, and the foe's in the line alone.

    Each comes with the number of plies after which it is gone.
    """
    falls = {}
    for piece in sorted(pieces):
        here, there = (refutation, line) if piece[0] == line[0].mover else (line, refutation)
        if not _strength(here[-1], piece) and _strength(there[-1], piece):
            falls[piece] = next(ply for ply, one in enumerate(here) if not _strength(one, piece))
    return falls


def _name(
    refutation: list[Quark], line: list[Quark], culprit: PieceId, subject: PieceId | None
) -> tuple[str, list[str]]:
    """A mistake's kind, and the sentences that say what becomes of its subject."""
    start, side = line[0], line[0].mover
    if line[1].winner == side != refutation[1].winner:
        return quinta.MISSED_WIN, ["The better turn wins at once."]
    if subject is None:
        return common.POSITIONAL, []
    own = subject[0] == side
    positions = refutation if own else line
    ply = _falls_in_one(refutation, line, [subject])[subject]
    states: Any = np.concatenate([one.states for one in refutation])
    events = piece_events(states)
    name, square = _piece_name(start, subject), positions[ply - 1].square_of(*subject)
    turn, board = positions[ply].last_turn, positions[ply - 1].board
    assert turn
    attackers = [f"the {abs(board[at])} on {at}" for at, target in turn.attacks if target == square]
    falls, nth = f"falls on {square} to {common.in_words(attackers)}", _ORDINALS[(ply - 1) // 2]
    if not own:
        kind = MISSED_CAPTURE if ply == 1 and events.missed[0, subject[1]] else "escaped piece"
        when = "at once" if ply == 1 else f"in {start.side_names[side]}'s {nth} turn"
        return kind, [f"Then {start.side_names[1 - side]}'s {name[4:]} {falls} {when}."]
    falls += f" in {start.side_names[1 - side]}'s {'' if ply == 2 else f'{nth} '}reply"
    if ply <= 4 and _blocks(refutation, line, culprit, subject):
        blocks = f"It then stands on {refutation[1].square_of(*culprit)}"
        needs = f"where {name} steps in the better line"
        return "blocked retreat", [f"{blocks}, {needs}.", f"That piece {falls}."]
    name = "It" if subject == culprit else name.capitalize()
    if ply == 2 and events.hanging[0, subject[1]]:
        return HANGING_PIECE, [f"{name} {falls}."]
    if ply == 2 and (prey := _prey(refutation[1], square)):
        return "bad trade", [f"{name} captures {prey}, and {falls}."]
    if ply > 2 and events.trapped[ply - 2, subject[1]]:
        cornered = positions[ply - 2].square_of(*subject)
        return "trapped piece", [f"{name} has no safe square from {cornered}, and {falls}."]
    return "exposed piece", [f"{name} {falls}."]


def _prey(position: Quark, attacker: Square) -> str:
    """The piece that fell to this attacker in the last turn, if one did."""
    turn = position.last_turn
    assert turn
    fallen = (one for one in turn.fallen if (attacker, one[0]) in turn.attacks)
    return next((f"the {strength} on {square}" for square, strength in fallen), "")


def _blocks(refutation: list[Quark], line: list[Quark], blocker: PieceId, piece: PieceId) -> bool:
    """Whether the played turn leaves a piece's friend on the square that the piece needs.

    That is a square next to it, which it steps to in the better line's first or second turn.
    """
    taken, stands = (refutation[1].square_of(*one) for one in (blocker, piece))
    beside = taken[0] * SIZE + taken[1] in FACED[stands[0] * SIZE + stands[1]]
    return blocker != piece and beside and taken in [one.square_of(*piece) for one in line[1:4]]
