"""Checks a mistake's lines and every word of its text by the plain rules of tests/reference.

It shares no code with the judge. A text that none of these patterns covers whole is a failure.
"""

import copy
import itertools
import re

import numpy as np

from tests.reference import quark, quinta
from tests.reference.quinta import DIRECTIONS, shift

COLUMNS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"
FACINGS = ["up", "right", "down", "left"]
ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth"]
VERY_BAD = " The position was very bad already."


def check(game, analysis, mistake):
    """`game` is at its last position."""
    sign = 1 - 2 * mistake.side
    before, after = (sign * value for value in analysis.values[mistake.ply : mistake.ply + 2])
    assert abs(before - after - mistake.loss) < 1e-9 < mistake.loss
    assert mistake.played == game.notation[mistake.ply] != mistake.best == mistake.line[0]
    moves, _, values = zip(*mistake.candidates, strict=True)
    assert (moves[0], values[0]) == (mistake.best, before) and mistake.played not in moves
    assert list(values) == sorted(values, reverse=True)
    assert mistake.text.endswith(VERY_BAD) == (before < -0.9)
    words = mistake.text.removesuffix(VERY_BAD).removeprefix(f"{mistake.kind.capitalize()}: ")
    (_check_quinta if game.name == "quinta" else _check_quark)(game, mistake, words)


def _matched(pattern, text):
    found = re.fullmatch(pattern, text)
    assert found, f"unknown words: {text}"
    return found.groups()


# Quinta.


def _points(text, size):
    names = re.findall(r"\b([A-Z])(\d+)\b", text)
    return [(size - int(rank), COLUMNS.index(letter)) for letter, rank in names]


def _after(position, point=None):
    """After a move, or a pass."""
    position = copy.copy(position)
    position.stones, position.pairs = dict(position.stones), list(position.pairs)
    if point is None:
        position.plies += 1
    else:
        position.play(point)
    return position


def _gaps(position, patterns):
    """The empty points of every stretch of the board that shows one of the patterns."""
    own = [point for point, side in position.stones.items() if side == position.mover]
    pairs = [point for point in position.stones if point not in own]
    gaps = set()
    for start, direction in itertools.product(own + pairs, DIRECTIONS):
        points = [shift(start, direction, steps) for steps in range(-1, 5)]
        text = "".join(map(position.symbol, points))
        for first, last in (0, 4), (1, 5), (1, 6):
            if text[first:last] in patterns:
                gaps |= {at for at in points[first:last] if position.is_legal(at)}
    return gaps


FOURS, THREES = (
    {"".join(order) for order in itertools.permutations(stones)} for stones in ("XXXX.", "XXX..")
)


def _wins(position):
    tries = _gaps(position, FOURS | {"XOO."})
    return {point for point in tries if _after(position, point).winner == position.mover}


def _is_lost(position):
    """Whether the foe wins at once after every move. Only a block or a capture can stop that."""
    if position.ending or _wins(position) or not (threats := _wins(_after(position))):
        return False
    return all(_wins(_after(position, one)) for one in threats | _gaps(position, {"XOO."}))


def _is_threat(position):
    """Whether the last move was one."""
    if position.ending:
        return False
    again = _after(position)
    tries = _gaps(again, FOURS | THREES | {"XOO.", ".OO."})
    return bool(_wins(again)) or any(_is_lost(_after(again, one)) for one in tries)


class _QuintaLine:
    def __init__(self, start, moves):
        self.size, self.points = start.size, _points(" ".join(moves), start.size)
        self.positions = list(itertools.accumulate(self.points, _after, initial=start))
        self.end = self.positions[-1]

    def steps(self, side):
        steps = zip(self.positions, self.points, self.positions[1:], strict=False)
        return [step for step in steps if step[0].mover == side]

    def threats(self, side):
        return [point for _, point, after in self.steps(side) if _is_threat(after)]

    def captures(self, side):
        taken = ((point, before.captured_by(point)) for before, point, _ in self.steps(side))
        return [(point, sorted(stones)) for point, stones in taken if stones]

    def stones_taken(self, side):
        return [stone for _, stones in self.captures(side) for stone in stones]

    def check(self, side, words):
        """What a side is said to do in this line."""
        points = _points(words, self.size)
        if ", and wins" in words:
            for part in words.split(", and "):
                self.check(side, part)
        elif re.fullmatch(r"wins with \w+, a row from \w+ to \w+", words):
            move, first, last = points
            length = max(abs(np.subtract(last, first)))
            step = tuple(np.subtract(last, first) // length)
            row = [shift(first, step, steps) for steps in range(length + 1)]
            assert self.end.winner == side and move == self.points[-1] and move in row
            assert len(row) >= 5 and row[-1] == last
            assert all(self.end.stones[point] == side for point in row)
        elif re.fullmatch(r"wins with \w+, taking a fifth pair", words):
            assert points == self.points[-1:] and self.end.winner == side
            assert self.end.pairs[side] >= 5
        elif re.fullmatch(r"threatens (only )?with [A-Z\d, and]+|makes no threat", words):
            assert points == self.threats(side)
        elif re.fullmatch(r"takes (no pair|only \d)", words):
            pairs = 0 if "no" in words else int(words[-1])
            assert len(self.stones_taken(side)) == 2 * pairs
        elif words.startswith("takes "):
            parts = (_points(part, self.size) for part in words.split(", then "))
            assert [(part[-1], sorted(part[:-1])) for part in parts] == self.captures(side)
        else:
            assert words == "does not win" and self.end.winner != side


def _check_quinta(game, mistake, words):
    start = quinta.Position(game.size, game.tournament_rule)
    for point in game.moves[: mistake.ply]:
        start.play(divmod(point, game.size))
    side, foe, kind = mistake.side, 1 - mistake.side, mistake.kind
    played = _QuintaLine(start, [mistake.played, *mistake.refutation])
    better = _QuintaLine(start, mistake.line)
    assert set(mistake.victims) == set(played.stones_taken(foe))
    assert set(mistake.targets) == set(better.stones_taken(side))
    own_name, foe_name = game.side_names[side], game.side_names[foe]
    punished, advice = f"after {mistake.played}, {foe_name} (.+?)\\.", f"{mistake.best} was better"
    instead = f"(?: After {mistake.played}, {foe_name} (wins .+)\\.)?"

    if kind == "positional":
        _matched(f"{advice} than {mistake.played}\\.", words)
    elif kind.startswith("missed") and better.end.winner == side:
        pattern = f"{advice} than {mistake.played}\\. {own_name} (.+?)\\."
        if kind == "missed win":
            pattern = f"{own_name} (.+?), but played {mistake.played}\\."
            assert len(better.points) == 1 and played.positions[1].winner != side
        win, loss = _matched(pattern + instead, words)
        assert "wins" in win
        better.check(side, win)
        if loss:
            played.check(foe, loss)
    elif kind in ("ignored four", "allowed fifth pair", "allowed forced win"):
        (win,) = _matched(f"{punished} {advice}\\.", words)
        assert {"ignored four": "a row", "allowed fifth pair": "fifth"}.get(kind, "wins") in win
        played.check(foe, win)
        if kind != "allowed forced win":
            assert len(played.points) == 2 and not _is_lost(start)
    elif kind == "ignored open three":
        pattern = f"after {mistake.played}, {foe_name} turns (.+) into an open four with (\\w+)\\."
        three, reply = (
            _points(one, game.size) for one in _matched(f"{pattern} {advice}\\.", words)
        )
        assert reply == played.points[1:2] and all(start.stones[one] == foe for one in three)
        four = sorted(three + reply)
        step = tuple(np.subtract(four[1], four[0]))
        assert step in DIRECTIONS and four == [shift(four[0], step, steps) for steps in range(4)]
        assert all(played.positions[2].is_legal(shift(four[0], step, steps)) for steps in (-1, 4))
        assert _is_lost(played.positions[2])
    else:
        who, here, there = (foe, played, better) if "allowed" in kind else (side, better, played)
        pattern = f"{advice}\\. {own_name} then (.+?)\\. After {mistake.played} it (.+)\\."
        if who == foe:
            pattern = f"{punished} {advice}, and {foe_name} then (.+)\\."
        for line, deeds in zip((here, there), _matched(pattern, words), strict=True):
            line.check(who, deeds)
        if kind in ("allowed capture", "missed pair"):
            assert len(here.stones_taken(who)) > len(there.stones_taken(who))
        else:
            assert kind in ("allowed attack", "missed attack") and there.end.winner != who
            assert here.end.winner == who or len(here.threats(who)) >= len(there.threats(who)) + 2

    # A win in up to three plies is never called anything else, and one that is called so is one.
    if _wins(start) and not played.positions[1].ending:
        assert kind == "missed win"
    if "forced" in kind and len((line := better if "missed" in kind else played).points) <= 3:
        assert _is_lost(line.positions[1]) or _wins(line.positions[1])


# Quark.

SQUARE = r"\(\d+, \d+\)"
PIECE = rf"\d on {SQUARE}"
FALLS = rf"falls on ({SQUARE}) to ((?:the {PIECE}(?:, | and )?)+)"


def _squares(text):
    return [(int(row), int(col)) for row, col in re.findall(r"\((\d+), (\d+)\)", text)]


def _pieces(text):
    """By square, the strengths that a text gives."""
    return {_squares(one)[0]: int(one[0]) for one in re.findall(PIECE, text)}


def _where(position, piece):
    found = (at for at, one in position.items() if one[::3] == piece[::3])  # side and slot
    return next(found, None)


def _quark_line(start, side, turns):
    positions = [start]
    for mover, turn in zip(itertools.cycle([side, 1 - side]), turns):
        own = {at: piece.slot for at, piece in positions[-1].items() if piece.side == mover}
        assert sorted(own.values()) == [slot for slot, sign in enumerate(turn) if sign != "."]
        facings = {at: "URDL".index(turn[slot]) for at, slot in own.items()}
        positions.append(quark.play(positions[-1], mover, facings))
    return positions


def _is_safe(position, square, piece):
    around = (position.get(quark.faced(square, way)) for way in range(4))
    return sum(one.strength for one in around if one and one.side != piece.side) <= piece.strength


def _ways(position, square):
    """Where a piece can end its turn."""
    faced = (quark.faced(square, way) for way in range(4))
    return {at if quark.is_empty(position, at) else square for at in faced}


def _captures(before, after, square):
    """Whether the piece that stood on this square took part in a capture."""
    piece = before[square]
    target = quark.faced(square, after[_where(after, piece)].facing)
    return target in before and before[target].side != piece.side and target not in after


def _check_fall(positions, ply, piece, square, attackers):
    before, after = positions[ply - 1 : ply + 1]
    (square,) = _squares(square)
    assert _where(before, piece) == square and _where(after, piece) is None
    facing_it = {
        at: one.strength
        for at, one in after.items()
        if one.side != piece.side and at in before and quark.faced(at, one.facing) == square
    }
    assert _pieces(attackers) == facing_it


def _check_quark(game, mistake, words):
    position, side, kind = game.at(mistake.ply), mistake.side, mistake.kind
    board, slots = position.board, position.slots
    start = {
        (row, col): quark.Piece(int(board[row, col] < 0), abs(board[row, col]), 0, slots[row, col])
        for row, col in np.argwhere(board).tolist()
    }
    played = _quark_line(start, side, [mistake.played, *mistake.refutation])
    better = _quark_line(start, side, mistake.line)
    for squares, owner, here, there in [
        (mistake.victims, side, played, better),
        (mistake.targets, 1 - side, better, played),
    ]:
        for piece in map(start.get, squares):
            assert piece.side == owner and not _where(here[-1], piece) and _where(there[-1], piece)

    pattern = rf"the ({PIECE}) should have faced (\w+), not (\w+)\. ?(.*?) ?(That facing .*)?"
    named, should, did, story, share = _matched(pattern, words)
    culprit, strength = start[mistake.piece.square], mistake.piece.strength
    assert _pieces(named) == {mistake.piece.square: strength} and culprit[:2] == (side, strength)
    facings = ["URDL".index(turn[culprit.slot]) for turn in (mistake.played, mistake.best)]
    assert [FACINGS.index(did), FACINGS.index(should)] == facings == list(mistake.piece[2:])
    others = sum(a != b for a, b in zip(mistake.played, mistake.best, strict=True)) - 1
    assert did != should and others == mistake.other_pieces
    assert 0 <= mistake.piece_loss <= mistake.loss
    if others:
        assert share == (
            f"That facing accounts for {mistake.piece_loss:.2f} of the turn's {mistake.loss:.2f}, "
            f"and the better turn changes {others} more."
        )
    else:
        assert not share and abs(mistake.piece_loss - mistake.loss) < 1e-9

    own_name, foe_name = game.side_names[side], game.side_names[1 - side]
    if kind == "positional":
        assert not story
    elif kind == "missed win":
        limit = game.max_turns, game.options["at_limit"]
        winners = [quark.result(one[1], mistake.ply + 1, *limit)[1] for one in (better, played)]
        assert story == "The better turn wins at once." and winners[0] == side != winners[1]
    elif kind in ("missed capture", "escaped piece"):
        pattern = rf"Then {foe_name}'s ({PIECE}) {FALLS} (?:at once|in {own_name}'s (\w+) turn)\."
        named, *fall, nth = _matched(pattern, story)
        [(square, strength)] = _pieces(named).items()
        assert square in mistake.targets and start[square].strength == strength
        _check_fall(better, 2 * ORDINALS.index(nth or "first") + 1, start[square], *fall)
        around = [at for at in start if start[at].side == side and quark.distance(at, square) == 1]
        idle = sum(start[at].strength for at in around if not _captures(start, played[1], at))
        assert (kind == "missed capture") == (not nth and idle > strength)
    else:
        _check_victim(mistake, story, played, better, foe_name)


def _check_victim(mistake, story, played, better, foe_name):
    start, kind = played[0], mistake.kind
    subject = rf"(It|The {PIECE})"
    openings = {
        "blocked retreat": rf"It then stands on ({SQUARE}), where (the {PIECE}) steps in the "
        r"better line\. That piece",
        "bad trade": rf"{subject} captures the ({PIECE}), and",
        "trapped piece": rf"{subject} has no safe square from ({SQUARE}), and",
        "hanging piece": f"{subject}()",
        "exposed piece": f"{subject}()",
    }
    pattern = rf"{openings[kind]} {FALLS} in {foe_name}'s (?:(\w+) )?reply\."
    named, detail, *fall, nth = _matched(pattern, story)
    if kind == "blocked retreat":
        named, detail = detail, named
    [(square, strength)] = (_pieces(named) or {mistake.piece[0]: mistake.piece[1]}).items()
    piece, ply = start[square], 2 * ORDINALS.index(nth or "first") + 2
    assert square in mistake.victims and piece.strength == strength
    _check_fall(played, ply, piece, *fall)
    before, after = played[ply - 2 : ply]
    last_square = _where(before, piece)
    safe = [at for at in _ways(before, last_square) if _is_safe(after, at, piece)]
    if kind == "blocked retreat":
        (needed,), blocker = _squares(detail), start[mistake.piece.square]
        assert blocker != piece and _where(played[1], blocker) == needed
        assert quark.distance(needed, _where(played[1], piece)) == 1
        assert needed in [_where(one, piece) for one in better[1:]]
    elif kind == "bad trade":
        [(prey, worth)] = _pieces(detail).items()
        assert ply == 2 and _captures(start, after, square) and start[prey].strength == worth
        assert quark.faced(square, after[square].facing) == prey
    elif kind == "trapped piece":
        assert ply > 2 and [last_square] == _squares(detail) and not safe
    elif kind == "hanging piece":
        assert ply == 2 and safe and not _captures(start, after, square)
