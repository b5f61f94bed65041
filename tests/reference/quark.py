"""Quark's rules and classic AI, slowly and literally. It shares no code with the kernels.

A position is a dict from `(row, col)` to a `Piece`, as the board lies.
"""

import itertools
from typing import NamedTuple

UP, RIGHT, DOWN, LEFT = range(4)
STEPS = {UP: (-1, 0), RIGHT: (0, 1), DOWN: (1, 0), LEFT: (0, -1)}


class Piece(NamedTuple):
    side: int
    strength: int
    facing: int = UP
    slot: int = 0


def faced(square, facing):
    return square[0] + STEPS[facing][0], square[1] + STEPS[facing][1]


def is_empty(pieces, square):
    return square not in pieces and 0 <= square[0] < 16 and 0 <= square[1] < 16


def in_order(pieces, side, mover):
    """A side's squares: strongest first, then in reading order as the mover sees the board."""
    squares = sorted((at for at in pieces if pieces[at].side == side), reverse=mover == 1)
    return sorted(squares, key=lambda at: -pieces[at].strength)


def play(pieces, mover, facings):
    """The position after a turn."""
    after, damage = dict(pieces), {}
    for square in in_order(pieces, mover, mover):
        piece = after[square] = pieces[square]._replace(facing=int(facings[square]))
        target = faced(square, piece.facing)
        if is_empty(pieces, target):
            if target not in after:
                after[target] = after.pop(square)
        elif target in pieces and pieces[target].side != mover:
            damage[target] = damage.get(target, 0) + piece.strength
    return {at: piece for at, piece in after.items() if damage.get(at, 0) <= piece.strength}


def result(pieces, plies, max_turns, at_limit):
    """The ending and the winner."""
    red, blue = ([p.strength for p in pieces.values() if p.side == side] for side in (0, 1))
    if not red or not blue:
        return "elimination", 0 if red else 1
    if len(red) == 1 and red == blue:
        return "deadlock", None
    if plies < 2 * max_turns:
        return None, None
    if at_limit == "truncate" or sum(red) == sum(blue):
        return "limit", None
    return "limit", 0 if sum(red) > sum(blue) else 1


def distance(one, other):
    return abs(one[0] - other[0]) + abs(one[1] - other[1])


def check_classic_turn(pieces, mover, skill, facings, tactics):
    """The rules leave ties open, so this checks a given turn rather than choosing one."""
    free, survivors = in_order(pieces, mover, mover), []
    assert set(tactics) == set(free)

    def total(squares):
        return sum(pieces[at].strength for at in squares)

    for enemy in in_order(pieces, 1 - mover, mover):
        near = [at for at in free if distance(at, enemy) == 1]
        sums = [total(s) for n in range(1, 5) for s in itertools.combinations(near, n)]
        least = min((value for value in sums if value > pieces[enemy].strength), default=0)
        sent = [at for at in near if tactics[at] == "CAPTURE" and faced(at, facings[at]) == enemy]
        assert total(sent) == least, f"the attack on {enemy}"
        free = [at for at in free if at not in sent]
        if not sent:
            survivors.append(enemy)

    claimed = set()
    for square in free:
        strength, advanced = pieces[square].strength, skill == "advanced"
        weaker = [at for at in survivors if advanced and pieces[at].strength < strength]
        targets = [faced(square, facing) for facing in STEPS]
        ends = [at if is_empty(pieces, at) and at not in claimed else square for at in targets]
        unsafe = {
            at: advanced and total(foe for foe in survivors if distance(foe, at) == 1) > strength
            for at in [square, *ends]
        }
        costs = [
            (unsafe[at], min((distance(at, foe) for foe in weaker or survivors), default=0))
            for at in ends
        ]
        assert costs[facings[square]] == min(costs), f"the facing on {square}"
        end = ends[facings[square]]
        claimed.add(end)
        if end == square:
            name = "HOLD"
        elif unsafe[square] and not unsafe[end]:
            name = "FLEE"
        else:
            name = "HUNT" if weaker else "ADVANCE"
        assert tactics[square] == name, f"the tactic on {square}"
