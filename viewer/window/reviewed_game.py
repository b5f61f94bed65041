"""A game under review: the position on show, its variations, and what the judge says there."""

import math
from dataclasses import replace

from quintaquark.baselines.judge import Analysis, Mistake
from quintaquark.games import Game
from quintaquark.games.game import Move
from quintaquark.viewer.replay import RecordedGame
from quintaquark.viewer.scene import Judgement, Line, Scene, status
from quintaquark.viewer.window.background import Analyst


class ReviewedGame:
    """It stands at one position of a recorded game, or of a variation that leaves it."""

    def __init__(self, replay: RecordedGame, side: int, analyst: Analyst | None) -> None:
        self.replay, self.side, self.analyst = replay, side, analyst
        self.ply, self.now = 0, 0.0
        #: Whether the pointer is dragging the position along the graph.
        self.scrubbing = False
        self.go_to(0)

    def go_to(self, ply: int) -> None:
        """Show a position of the recorded game, leaving any variation."""
        ply = min(max(ply, 0), self.replay.plies)
        self.moved_at = self.now if ply == self.ply + 1 and not self.scrubbing else -math.inf
        self.ply, self.autoplay, self._recorded = ply, False, self.replay.scene(ply)
        #: The positions after each move of a variation, the last being on show.
        self.variation: list[Game] = []
        #: At a mistake: whether its better line was chosen, if either was.
        self._better: bool | None = None
        #: Whether the variation is that line.
        self._following = False
        #: A move that clicks have begun but not finished.
        self.draft: Move | None = None
        #: Whether to go to the deciding move as soon as the analysis has found it.
        self.awaiting_deciding = False

    @property
    def game(self) -> Game:
        return self.variation[-1] if self.variation else self._recorded.game

    @property
    def played(self) -> Move | None:
        """The record's move in the position on show, if it has one."""
        if self.variation or self.ply == self.replay.plies:
            return None
        return self.game.parse_move(self.replay.record.moves[self.ply])

    @property
    def trying(self) -> bool:
        return bool(self.variation) or self.draft is not None

    @property
    def analysis(self) -> Analysis | None:
        return self.analyst.analysis if self.analyst else None

    @property
    def mistakes(self) -> list[Mistake]:
        return self.analysis.listed_for(self.side) if self.analysis else []

    @property
    def line(self) -> Line | None:
        """Of the mistake at the position on show, unless a variation has strayed from it."""
        mistake = next((one for one in self.mistakes if one.ply == self.ply), None)
        if mistake is None or (self.variation and not self._following):
            return None
        better = mistake.is_omission if self._better is None else self._better
        return Line.of(mistake, self.replay.game, better, len(self.variation))

    def judgement(self, marked: bool = True) -> Judgement | None:
        analyst, analysis, game, line = self.analyst, self.analysis, self.game, self.line
        if analyst is None or analysis is None:
            return None if analyst is None else Judgement(analyst.name, self.side)
        value = None if self.variation and not line else analysis.values[self.ply]
        best = game.parse_move(line.mistake.best) if line and not line.step else None
        if self.variation and game.over:
            value = 0 if game.winner is None else 1 - 2 * game.winner
        if best is not None or game.over or self.autoplay or self.scrubbing:
            analyst.query.withdraw()
        elif answer := analyst.query.of(game):
            best = answer.move
            value = (answer.value or 0) * (1 - 2 * game.mover) if self.variation else value
        marked &= self.draft is None
        return Judgement(
            analysis.judge, self.side, analysis, value, self.played, best, line, marked
        )

    def scene(self) -> Scene:
        scene = replace(self._recorded, plan=self.draft, preview=True)
        if not self.variation:
            return scene
        headline = f"Variation: {status(self.game)}"
        return replace(scene, game=self.game, tactic=None, headline=headline)

    def try_move(self, move: Move, following: bool = False) -> None:
        after = self.game.copy()
        after.play(move)
        self.variation.append(after)
        self._following, self.draft = following, None
        self.autoplay, self.moved_at = False, self.now

    def _carry_on(self) -> None:
        """Play the next move of the line on show, or else the judge's."""
        line, judgement = self.line, self.judgement()
        if line and line.step < len(line.moves):
            self.try_move(self.game.parse_move(line.moves[line.step]), following=True)
        elif judgement and judgement.best is not None:
            self.try_move(judgement.best)

    def show_line(self, better: bool) -> None:
        """Go back to the mistake, unless that line is on show already."""
        if self.line and better != self.line.better:
            self.go_to(self.ply)
            self._better = better

    def follow_line(self, better: bool) -> None:
        self.show_line(better)
        self._carry_on()

    def step_on(self) -> None:
        if self.draft is not None:
            self.try_move(self.draft)
        elif self.variation:
            self._carry_on()
        else:
            self.go_to(self.ply + 1)

    def step_back(self) -> None:
        if self.draft is not None:
            self.draft = None
        elif self.variation:
            self.variation.pop()
            self.moved_at = -math.inf
        else:
            self.go_to(self.ply - 1)

    def toggle_autoplay(self) -> None:
        playing = not self.autoplay
        self.go_to(0 if playing and self.ply == self.replay.plies else self.ply)
        self.autoplay = playing and self.replay.plies > 0

    def tick(self, now: float, seconds_per_move: float) -> None:
        self.now = now
        if self.autoplay and now >= self.moved_at + seconds_per_move:
            self.go_to(self.ply + 1)
            self.autoplay = self.ply < self.replay.plies
