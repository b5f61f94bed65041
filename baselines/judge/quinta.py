"""Quinta's mistakes: valued with hindsight, and named by what happens in their two lines."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from quintaquark.baselines.judge import common
from quintaquark.baselines.judge.common import Ask, Candidate, Drop, Mistake, after, along, in_words
from quintaquark.baselines.search import SearchingPlayer
from quintaquark.games import Batch, Quinta
from quintaquark.games.analysis import blunders
from quintaquark.games.quinta import events
from quintaquark.games.quinta.events import LOST, WINNING, outlooks
from quintaquark.games.quinta.game import point_name
from quintaquark.games.quinta.rules import PAIRS_TO_WIN

#: The judge's values are scaled to this. Beyond it lie games that end within five plies, each of
#: which counts for a little, so that even in a lost game a quicker loss is worse.
_HORIZON, _PER_PLY = 0.99, 0.002
#: From this loss on a move is a mistake, and so the judge's alternatives are put to the test.
_LEAST_LOSS = 0.15
_TEST_PLIES = 4
#: The plies of a mistake's lines: the first length that tells them apart, or up to a proven win.
_LINE_PLIES, _MOST_PLIES = (10, 14), 40
#: A side's lead over the other line that counts as an attack. A pair counts as that many threats.
_ATTACK = 2
#: The moves that make up the opening, and those before the endgame.
_OPENING_PLIES, _MIDDLEGAME_PLIES = 12, 30

_KINDS = {
    events.MISSED_WIN: events.DEFINITIONS[events.MISSED_WIN],
    "missed forced win": "The better move wins against every defence.",
    "ignored four": "An allowed loss, by five in a row.",
    "allowed fifth pair": "An allowed loss, by a capture.",
    "ignored open three": "The reply turns three stones into an open four, a double threat.",
    "allowed forced win": "The refutation wins against every defence.",
    "allowed capture": "The foe takes more pairs in the refutation than in the better line.",
    "missed pair": "The mover takes more pairs in the better line than in the refutation.",
    "allowed attack": "The foe wins in the refutation alone, or makes two more threats there.",
    "missed attack": "The mover wins in the better line alone, or makes two more threats there.",
    common.POSITIONAL: "None of the other kinds.",
}
#: How far a side does better in one line than in the other, and what it does in each.
_Lead = tuple[int, str, str]


class QuintaAnalyser(common.Analyser[Quinta]):
    """Goes through the game backwards, so that each position is valued with hindsight.

    A search often sees a forced win only some moves after it became unavoidable. So a position is
    worth the better of the played move, whose value is known from the positions after it, and the
    judge's alternatives. Where the played move looks much worse, an alternative must keep its value
    while the judge plays on from it. If none does, the blame passes to an earlier move.
    """

    kinds, champion_options = _KINDS, ",nodes=1500"

    def evaluate(self, first_ply: int) -> tuple[list[float], list[Drop]]:
        plies, drops = self.game.plies, []
        values = [0.0] * (plies + 1)
        #: By ply: the line that the position's value rests on.
        self._lines: dict[int, list[int]] = {plies: []}
        #: By ply and point: the values of the alternatives that were put to the test.
        self._tested: dict[tuple[int, int], float] = {}
        for ply in range(plies, -1, -1):
            self.progress(plies - ply, plies + 1)
            position = self.game.at(ply)
            values[ply] = _value(position, self.ask)
            if first_ply <= ply < plies:
                played = _backed_up(values[ply + 1])
                values[ply], line = self._best_alternative(position, values[ply], played)
                if values[ply] > played:
                    drops.append(Drop(ply, position.mover, values[ply], -values[ply + 1], line))
                else:
                    line = [self.codes[ply], *self._lines[ply + 1]]
                self._lines[ply] = line
        return values, [drop for drop in drops if drop.loss > 0]

    def _best_alternative(
        self, position: Quinta, expected: float, played: float
    ) -> tuple[float, list[int]]:
        """The position's value, and the line that reaches it unless the played move does."""
        own = self.ask(position).move
        differs, decided = own != self.codes[position.plies], abs(played) > _HORIZON - 1e-4
        if expected - played < _LEAST_LOSS and not (differs and decided):
            return (max(expected, played) if differs else played), [own]
        best: tuple[float, list[int]] = played, []
        for point in self._alternatives(position):
            value, line = _try_move(position, point, self.ask)
            # Playing on may refute a move, but short of a win it cannot better the judge's value.
            value = value if value > _HORIZON else min(value, expected)
            self._tested[position.plies, point] = value
            best = max(best, (value, line), key=lambda found: found[0])
            if best[0] > expected - _LEAST_LOSS:
                break
        return best

    def _alternatives(self, position: Quinta) -> list[int]:
        """The judge's likeliest moves, other than the played one."""
        answer, played = self.ask(position), self.codes[position.plies]
        weights = np.zeros(0) if answer.policy is None else answer.policy * position.legal_mask()
        ranked = [answer.move, *np.argsort(-weights)[: np.count_nonzero(weights)].tolist()]
        return [point for point in dict.fromkeys(ranked) if point != played][: common.CANDIDATES]

    @functools.cached_property
    def _blunders(self) -> list[Any]:
        return blunders(self.game)

    def is_mistake(self, drop: Drop) -> bool:
        if drop.loss >= _LEAST_LOSS or any(ply == drop.ply for ply, _ in self._blunders):
            return True
        position, reply = self.game.at(drop.ply), self._lines[drop.ply + 1][:1]
        played = along(position, [self.codes[drop.ply], *reply])
        return bool(_open_three(played)) and not _threatens(after(position, drop.line[0]))

    def explain(self, position: Quinta, drop: Drop) -> Mistake:
        known = [self.codes[drop.ply], *self._lines[drop.ply + 1]], drop.line
        for plies in _LINE_PLIES:
            played, better = (self._played_out(position, line, plies) for line in known)
            kind, words = self._name(drop, played, better)
            if kind != common.POSITIONAL:
                break
        victims, targets = _SidePlay(played, 1 - drop.side), _SidePlay(better, drop.side)
        found = self.mistake(drop, kind, words, played, better, self._candidates(position, drop))
        return found._replace(victims=victims.squares, targets=targets.squares)

    def _played_out(self, position: Quinta, known: list[int], length: int) -> list[Quinta]:
        """A line's positions. It goes on past its usual length while the search sees its end."""
        positions = along(position, known[:1])
        ask = self.ask if self._is_proven(positions) else self.ask_quickly
        while not (last := positions[-1]).over and (plies := len(positions) - 1) < _MOST_PLIES:
            if plies >= length and abs(ask(last).value or 0) < 1:
                break
            positions.append(after(last, known[plies] if plies < len(known) else ask(last).move))
        return positions if last.over else positions[: length + 1]

    def _is_proven(self, line: list[Quinta]) -> bool:
        """Whether the rules or the judge's search prove who wins after a line's first move."""
        start, first = line[:2]
        if first.over or outlooks(first.states)[0] in (WINNING, LOST):
            return True
        if not isinstance(self.player, SearchingPlayer):
            return False
        before = self.ask(start)
        chosen = before.move == first.moves[-1]
        return (chosen and before.value == 1) or self.ask(first).value in (1, -1)

    def _name(self, drop: Drop, played: list[Quinta], better: list[Quinta]) -> tuple[str, str]:
        """A mistake's kind and its words. Wins come first, and then what differs the most."""
        side, names = drop.side, played[0].side_names
        move, best = _last_move(played[1]), _last_move(better[1])
        punished, advice = f"after {move}, {names[1 - side]}", f"{best} was better"
        foe, foe_else = _SidePlay(played, 1 - side), _SidePlay(better, 1 - side)
        own, own_else = _SidePlay(better, side), _SidePlay(played, side)
        instead = f" After {move}, {names[1 - side]} {foe.win}." if foe.win else ""
        if own.win and better[1].over:
            return events.MISSED_WIN, f"{names[side]} {own.win}, but played {move}.{instead}"
        if own.win and not own_else.win:
            kind = "missed forced win" if self._is_proven(better) else "missed attack"
            return kind, f"{advice} than {move}. {names[side]} {own.attack}.{instead}"
        if foe.win and len(played) == 3 and (drop.ply, events.ALLOWED_LOSS) in self._blunders:
            kind = "ignored four" if played[2].ending == "five" else "allowed fifth pair"
            return kind, f"{punished} {foe.win}. {advice}."
        if three := _open_three(played):
            four = f"turns {three} into an open four with {_last_move(played[2])}"
            return "ignored open three", f"{punished} {four}. {advice}."
        if foe.win and self._is_proven(played) and not self._is_proven(better):
            return "allowed forced win", f"{punished} {foe.attack}. {advice}."
        if foe_else.win and not foe.win:  # what the mover gains in that line would prove nothing
            return common.POSITIONAL, f"{advice} than {move}."

        allowed = f"{punished} {{}}. {advice}, and {names[1 - side]} then {{}}."
        missed = f"{advice}. {names[side]} then {{}}. After {move} it {{}}."
        # A pair counts only as far as the line does not give one back.
        net = (foe.pairs - own_else.pairs) - (foe_else.pairs - own.pairs)
        differences = {
            "allowed attack": (allowed, *foe.attacks_more_than(foe_else)),
            "allowed capture": (allowed, *foe.captures_more_than(foe_else, net)),
            "missed attack": (missed, *own.attacks_more_than(own_else)),
            "missed pair": (missed, *own.captures_more_than(own_else, net)),
        }
        # Where both hold, a side that loses a lead has missed something, and any other allowed it.
        fitting = missed if drop.before + drop.after > 0 else allowed
        found = [
            ((template is fitting, lead), kind, template.format(here, there))
            for kind, (template, lead, here, there) in differences.items()
            if lead >= _ATTACK
        ]
        return max(found)[1:] if found else (common.POSITIONAL, f"{advice} than {move}.")

    def _candidates(self, position: Quinta, drop: Drop) -> tuple[Candidate, ...]:
        values = {drop.line[0]: drop.before}
        for point in self._alternatives(position):
            if point not in values:
                value = self._tested.get((drop.ply, point))
                value = _try_move(position, point, self.ask_quickly)[0] if value is None else value
                values[point] = min(value, drop.before)
        names = {point_name(point, position.size): value for point, value in values.items()}
        ranked = sorted(names, key=lambda name: -names[name])[: common.CANDIDATES]
        return tuple(Candidate(name, name, float(names[name])) for name in ranked)

    def phase(self, position: Quinta) -> str:
        if position.plies >= _MIDDLEGAME_PLIES or max(position.pairs) == PAIRS_TO_WIN - 1:
            return common.ENDGAME
        return common.OPENING if position.plies < _OPENING_PLIES else common.MIDDLEGAME


def _value(position: Quinta, ask: Ask) -> float:
    """For the mover."""
    if position.over:
        return common.outcome(position, position.mover)
    return _HORIZON * (ask(position).value or 0)


def _backed_up(value: float) -> float:
    """A position's value for the side that moved into it."""
    if abs(value) <= _HORIZON:
        return -value
    return -float(np.sign(value)) * max(_HORIZON, round(abs(value) - _PER_PLY, 9))


def _try_move(position: Quinta, point: int, ask: Ask) -> tuple[float, list[int]]:
    """A move's value after the judge has played on for both sides, and that line."""
    line, position = [point], after(position, point)
    while not position.over and len(line) < _TEST_PLIES:
        line.append(ask(position).move)
        position.play_code(line[-1])
    value = _value(position, ask)
    for _ in line:
        value = _backed_up(value)
    return value, line if position.over else [*line, ask(position).move]


class _SidePlay:
    """What one side does along a line, by the rules alone. The words follow the side's name."""

    def __init__(self, positions: Sequence[Quinta], side: int) -> None:
        self._moves = [pair for pair in itertools.pairwise(positions) if pair[0].mover == side]
        self._end = end = positions[-1]
        self.pairs = end.pairs[side] - positions[0].pairs[side]
        self._captures = [
            (_last_move(now), np.flatnonzero((before.board != 0) & (now.board == 0)).tolist())
            for before, now in self._moves
            if now.pairs != before.pairs
        ]
        #: Of the stones that it captures.
        self.squares = tuple(
            dict.fromkeys(divmod(one, end.size) for _, taken in self._captures for one in taken)
        )
        self.win = ""
        if end.winner == side and end.ending == "five":
            row = end.winning_rows[0]
            ends = " to ".join(point_name(point, end.size) for point in (row[0], row[-1]))
            self.win = f"wins with {_last_move(end)}, a row from {ends}"
        elif end.winner == side:
            self.win = f"wins with {_last_move(end)}, taking a fifth pair"

    @functools.cached_property
    def threats(self) -> list[str]:
        """Its moves after which it could win, or make a double threat, if it moved again."""
        return [_last_move(now) for _, now in self._moves if _threatens(_passed(now))]

    @property
    def attack(self) -> str:
        threats = f"threatens with {in_words(self.threats)}" if self.threats else ""
        return ", and ".join(filter(None, [threats, self.win]))

    def attacks_more_than(self, other: "_SidePlay") -> _Lead:
        if other.win:
            return 0, "", ""
        lead = _MOST_PLIES if self.win else len(self.threats) - len(other.threats)
        fewer = f"threatens only with {in_words(other.threats)}" if other.threats else ""
        there = "does not win" if self.win else fewer or "makes no threat"
        return lead, self.attack, there

    def captures_more_than(self, other: "_SidePlay", net: int) -> _Lead:
        takes = [
            f"{in_words([point_name(one, self._end.size) for one in taken])} with {move}"
            for move, taken in self._captures
        ]
        fewer = f"takes only {other.pairs}" if other.pairs else "takes no pair"
        lead = _ATTACK * min(self.pairs - other.pairs, net)
        return lead, f"takes {', then '.join(takes)}", fewer


def _last_move(position: Quinta) -> str:
    return point_name(position.moves[-1], position.size)


def _passed(position: Quinta) -> Quinta:
    """The position with the other side to move."""
    position = position.copy()
    position.states["mover"] ^= 1
    return position


def _children(position: Quinta) -> tuple[Any, Batch]:
    """Every legal point, and the positions that they lead to."""
    points = np.flatnonzero(position.legal_mask())
    children = Batch(position, len(points))
    children.play(points)
    return points, children


def _threatens(position: Quinta) -> bool:
    """Whether the mover can win at once, or make a double threat."""
    if position.over or outlooks(position.states)[0] == WINNING:
        return not position.over
    return bool((outlooks(_children(position)[1].states) == LOST).any())


def _open_three(played: Sequence[Quinta]) -> str:
    """The stones that the reply makes into an open four which cannot be stopped, if it does."""
    if len(played) < 3 or outlooks(played[2].states)[0] != LOST:
        return ""
    reply, passed = played[2].moves[-1], _passed(played[2])
    points, children = _children(passed)
    fours = [
        frozenset(row) - {points[slot]}
        for slot in np.flatnonzero(children.over).tolist()
        for row in after(passed, points[slot]).winning_rows
    ]
    for four in fours:
        if fours.count(four) == 2 and reply in four:
            return in_words([point_name(one, played[0].size) for one in sorted(four - {reply})])
    return ""
