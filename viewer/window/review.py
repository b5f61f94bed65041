"""Reviewing recorded games: the judge's findings, a player's overlay, and variations."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.judge import Analysis, Mistake
from quintaquark.games import Game, UsageError
from quintaquark.games.analysis import blunders
from quintaquark.games.game import Move
from quintaquark.viewer.drawing.painters import PAINTERS
from quintaquark.viewer.geometry import BROWSER, GRAPH, JUDGING, REVIEW, VERDICT, Grid, Point
from quintaquark.viewer.replay import DEFAULT_JUDGE, RecordedGame, along_line
from quintaquark.viewer.scene import Button, Column, Judgement, Line, Page, Scene, Timeline, status
from quintaquark.viewer.window.background import Adviser, Analyst
from quintaquark.viewer.window.game_list import ALL, LOST, ROWS, WON, GameList
from quintaquark.viewer.window.play import HUMAN, Click, LiveGame, PlayView
from quintaquark.viewer.window.play_quark import QuarkView
from quintaquark.viewer.window.play_quinta import QuintaView
from quintaquark.viewer.window.view import ANIMATION_SECONDS, ENTER, LEFT, View

#: Each game's controls. A new game needs one entry here.
PLAY_VIEWS: dict[str, type[PlayView]] = {"quinta": QuintaView, "quark": QuarkView}
_LISTED_MISTAKES = 5
_ROW_HEIGHT, _ROW_GAP, _LOW_BUTTON = 37, 2, 28
#: A click on the graph this near to a mistake goes to the mistake.
_SNAP_DISTANCE = 7
_NO_JUDGE = "There is no judge. Start with --judge champion for one."


def review_of(play: PlayView) -> "ReviewView":
    """The review of a game that has just been played, on its way to the deciding move."""
    record, worker = play.record(), play.live.worker
    games = GameList([record], "this game")
    if HUMAN in record.players:
        games.follow(HUMAN)
    view = ReviewView(games, None, Analyst(DEFAULT_JUDGE, play.game, worker), worker, play)
    view.go_to_deciding()
    return view


class ReviewView(View):
    """Shows one position of a recorded game, or of a variation that leaves it."""

    title, size = "Review", REVIEW

    def __init__(
        self,
        games: GameList,
        adviser: Adviser | None,
        analyst: Analyst | None,
        worker: Executor,
        opener: View | None = None,
    ) -> None:
        super().__init__(opener)
        self.games, self.adviser, self.analyst, self._worker = games, adviser, analyst, worker
        #: Whether the player's overlay, and the judge's marks, are on the board.
        self.advising, self.marking = adviser is not None, True
        self._scrubbing = self._damage_told = self._away = False
        self.choose(self.games.first)

    # The game and the position on show.

    def choose(self, index: int) -> None:
        self.replay = RecordedGame(self.games.records[index])
        self.index, game = index, self.replay.game
        self.side, self._painter = self.games.side_in(self.replay.record), PAINTERS[game.name]
        self.games.scroll_to(self.index)
        #: By the position that follows the faulty move.
        self.blunders: dict[int, list[str]] = {}
        for ply, kind in blunders(game):
            if ply >= self.replay.record.opening_plies:
                self.blunders.setdefault(ply + 1, []).append(kind)
        self.timeline = Timeline(game.plies, self.replay.captures(), list(self.blunders))
        self.ply = self._first_mistake_row = 0
        self.go_to(0)
        self._study()

    def _study(self) -> None:
        if self.adviser:
            self.adviser.study(self.replay)
        if self.analyst:
            self.analyst.study(self.index, self.replay)

    def go_to(self, ply: int) -> None:
        """Show a position of the recorded game, leaving any variation."""
        ply = min(max(ply, 0), self.replay.plies)
        self.moved_at = self.now if ply == self.ply + 1 and not self._scrubbing else -math.inf
        self.ply, self.autoplay = ply, False
        #: The positions after each move of a variation, the last being on show.
        self.variation: list[Game] = []
        #: At a mistake: whether its better line was chosen, if either was.
        self._better: bool | None = None
        #: Whether the variation is that line.
        self._following = False
        #: A move that clicks have begun but not finished.
        self._draft: Move | None = None
        #: Whether to go to the deciding move as soon as the analysis has found it.
        self._awaiting_deciding = False

    @property
    def game(self) -> Game:
        return self.variation[-1] if self.variation else self.replay.scene(self.ply).game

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

    def judgement(self) -> Judgement | None:
        analyst, analysis, game, line = self.analyst, self.analysis, self.game, self.line
        if analyst is None or analysis is None:
            return None if analyst is None else Judgement(analyst.name, self.side)
        value = None if self.variation and not line else analysis.values[self.ply]
        played = best = None
        if not self.variation and self.ply < self.replay.plies:
            played = game.parse_move(self.replay.record.moves[self.ply])
            best = game.parse_move(line.mistake.best) if line else None
        if self.variation and game.over:
            value = 0 if game.winner is None else 1 - 2 * game.winner
        if (line and not line.step) or game.over or self.autoplay or self._scrubbing:
            analyst.query.withdraw()
        elif answer := analyst.query.of(game):
            best = answer.move
            value = (answer.value or 0) * (1 - 2 * game.mover) if self.variation else value
        marked = self.marking and self._draft is None
        return Judgement(analysis.judge, self.side, analysis, value, played, best, line, marked)

    def go_to_deciding(self) -> None:
        self._awaiting_deciding = bool(self.analyst and self.analyst.analysing)
        if self.analysis and self.analysis.deciding:
            self._go_to_mistake(self.analysis.deciding)
        elif self.analysis and self.analysis.lost_from_opening:
            self.go_to(self.replay.record.opening_plies)
            self.notify("This game was lost from its opening, so no move decided it.")
        elif self.analysis:
            self.notify("The judge finds no one move that decided this game.")

    def _go_to_mistake(self, mistake: Mistake) -> None:
        self.go_to(mistake.ply)
        self.marking, self.moved_at = True, -math.inf

    # Variations.

    def _try(self, move: Move, following: bool = False) -> None:
        after = self.game.copy()
        after.play(move)
        self.variation.append(after)
        self._following, self._draft = following, None
        self.autoplay, self.moved_at = False, self.now

    def _carry_on(self) -> None:
        """Play the next move of the line on show, or else the judge's."""
        line, judgement = self.line, self.judgement()
        if line and line.step < len(line.moves):
            self._try(self.game.parse_move(line.moves[line.step]), following=True)
        elif judgement and judgement.best is not None:
            self._try(judgement.best)

    def _show_line(self, better: bool) -> None:
        """Go back to the mistake, unless that line is on show already."""
        if self.line and better != self.line.better:
            self.go_to(self.ply)
            self._better, self.moved_at = better, -math.inf

    def _follow_line(self, better: bool) -> None:
        self._show_line(better)
        self._carry_on()

    def _step_on(self) -> None:
        if self._draft is not None:
            self._try(self._draft)
        elif self.variation:
            self._carry_on()
        else:
            self.go_to(self.ply + 1)

    def _step_back(self) -> None:
        if self._draft is not None:
            self._draft = None
        elif self.variation:
            self.variation.pop()
            self.moved_at = -math.inf
        else:
            self.go_to(self.ply - 1)

    def _click_at(self, at: Point, button: int) -> Click | None:
        game, draft = self.game, self._draft
        if (square := Grid.of(game).square_at(at)) is None or game.over:
            return None
        if draft is None and not self.variation and self.ply < self.replay.plies:
            draft = game.parse_move(self.replay.record.moves[self.ply])
        return PLAY_VIEWS[game.name].clicked_move(game, draft, square, button)

    def _play_on(self) -> None:
        game = self.game
        computer = self.adviser.player_for(game) if self.adviser else Entrant("advanced", game)
        humans = [side == game.mover for side in (0, 1)]
        live = LiveGame(game, humans, [computer] * 2, self._worker)
        live.tactics[: self.ply] = self.replay.tactics[: self.ply]
        live.opening_plies = min(self.replay.record.opening_plies, self.ply)
        self.autoplay = False
        self.successor = PLAY_VIEWS[game.name](live, review_of, opener=self)

    # Time and input.

    @property
    def busy(self) -> bool:
        analyst, adviser = self.analyst, self.adviser
        judging = analyst and (analyst.analysing or analyst.query.awaited)
        working = judging or (adviser and adviser.busy) or self.games.reader.is_alive()
        return super().busy or self.autoplay or self._awaiting_deciding or bool(working)

    def tick(self, now: float) -> None:
        super().tick(now)
        if self._away:
            self._away = False
            self._study()
        if self._awaiting_deciding:
            self.go_to_deciding()
        if self.autoplay and now >= self.moved_at + 1 / self._painter.pace:
            self.go_to(self.ply + 1)
            self.autoplay = self.ply < self.replay.plies
        if self.games.damage and not self._damage_told and not self.dialog:
            self._damage_told = True
            text = f"{self.games.damage}. The games before that are listed."
            self.tell("The file is damaged", text)

    def close(self) -> None:
        self._away = True
        for helper in (self.adviser, self.analyst):
            if helper:
                helper.stop()

    def on_press(self, at: Point, button: int) -> None:
        self._scrubbing = GRAPH.collidepoint(at)
        if self._scrubbing:
            gaps = {abs(self.timeline.x_of(one.ply) - at[0]): one.ply for one in self.mistakes}
            near = gaps and min(gaps) <= _SNAP_DISTANCE
            self.go_to(gaps[min(gaps)] if near else self.timeline.ply_at(at[0]))
        elif click := self._click_at(at, button):
            if click.complete:
                self._try(click.move)
            else:
                self._draft, self.autoplay = click.move, False

    def on_release(self, at: Point) -> None:
        self._scrubbing = False

    def move(self, at: Point) -> None:
        if self._scrubbing and at != self.pointer:
            self.go_to(self.timeline.ply_at(at[0]))
        super().move(at)

    def on_wheel(self, notches: int) -> None:
        if BROWSER.collidepoint(self.pointer):
            self.games.scroll(notches)
        elif JUDGING.collidepoint(self.pointer):
            last = len(self.mistakes) - _LISTED_MISTAKES
            self._first_mistake_row = max(min(self._first_mistake_row - notches, last), 0)
        elif self.variation:
            (self._step_back if notches > 0 else self._step_on)()
        else:
            self.go_to(self.ply - notches)

    def on_key(self, key: str) -> None:
        steps = {"up": -1, "down": 1, "page up": -ROWS, "page down": ROWS}
        if key in steps and (index := self.games.neighbour(self.index, steps[key])) != self.index:
            self.attempt(partial(self.choose, index))

    def _toggle_autoplay(self) -> None:
        playing = not self.autoplay
        self.go_to(0 if playing and self.ply == self.replay.plies else self.ply)
        self.autoplay = playing and self.replay.plies > 0

    def _toggle_overlay(self) -> None:
        self.advising = not self.advising
        if self.adviser:
            self.adviser.query.withdraw()

    # The list of games.

    def _filter(self, outcome: str, text: str) -> None:
        self.games.filter(outcome, text)
        if self.games.indices and self.index not in self.games.indices:
            self.choose(self.games.indices[0])
        self.games.scroll_to(self.index)

    def _switch_sides(self) -> None:
        self.side = 1 - self.side
        self.games.follow(self.replay.record.players[self.side])
        self.games.scroll_to(self.index)

    def _choose_typed(self, text: str) -> None:
        last = len(self.games.records) - 1
        if not (text.isdecimal() and int(text) <= last):
            raise UsageError(f"there is no game {text}: type a number from 0 to {last}")
        self.choose(int(text))

    # What is shown.

    def column(self) -> Column:
        column = Column(BROWSER)
        self._move_controls(column)
        self._list_games(column)
        label = "Back to play" if self.opener else "Exit"
        column.last_row(Button(label, self.leave, ("ctrl+q",), "Leave the review."))
        self._judge_controls(column)
        return column

    def _jump(self, label: str, ply: int | None, key: str, text: str) -> Button:
        possible = ply is not None and (ply != self.ply or bool(self.variation))
        return Button(label, partial(self.go_to, ply or 0), (key,), text, possible)

    def _jumps(self, name: str, plies: Sequence[int], meaning: str) -> tuple[Button, Button]:
        earlier = max((ply for ply in plies if ply < self.ply), default=None)
        later = min((ply for ply in plies if ply > self.ply), default=None)
        key = name[0].lower()
        return (
            self._jump(f"◂ {name}", earlier, f"shift+{key}", f"The previous {meaning}."),
            self._jump(f"{name} ▸", later, key, f"The next {meaning}."),
        )

    def _move_controls(self, column: Column) -> None:
        trying, playing = bool(self.variation) or self._draft is not None, not self.game.over
        may_step_on = playing if trying else self.ply < self.replay.plies
        column.heading("MOVES")
        column.row(
            self._jump("◀◀", 0, "home", "The start."),
            Button("◀", self._step_back, ("left",), "One move back.", trying or self.ply > 0),
            Button("▶", self._step_on, ("right",), "One move on.", may_step_on),
            self._jump("▶▶", self.replay.plies, "end", "The end."),
        )
        label = "Pause" if self.autoplay else "Autoplay"
        column.row(
            Button(label, self._toggle_autoplay, ("space",), "Run the game."),
            Button("Play on", self._play_on, (ENTER,), "Take the side to move from here.", playing),
        )
        column.row(*self._jumps("Capture", self.timeline.captures, "capture"))
        meaning = "blunder that the rules alone can tell, such as a missed win"
        column.row(*self._jumps("Blunder", self.timeline.blunders, meaning))
        text = "Show the player's policy." if self.adviser else "Start with --player SPEC for this."
        marks, judged = "Mark the judge's move on the board.", bool(self.analyst)
        overlay, marking = self._toggle_overlay, self.toggle("marking")
        column.row(
            Button("Overlay", overlay, ("o",), text, bool(self.adviser), self.advising),
            Button("Judge", marking, ("j",), marks, judged, judged and self.marking),
        )

    def _list_games(self, column: Column) -> None:
        games, player = self.games, min(self.games.player)
        count = f"{len(games.records):,}{'…' if games.reader.is_alive() else ''}"
        if games.outcome != ALL or games.text:
            count = f"{len(games.indices):,} OF {count}"
        column.heading(f"GAMES: {count}")
        text = f"Results and values are from the side of {player}. Take the other side."
        column.row(Button(f"{player}  ⇄", self._switch_sides, ("s",), text))
        outcomes = {
            ALL: ("a", "Every game."),
            LOST: ("l", f"The games that {player} lost."),
            WON: ("w", f"The games that {player} won."),
        }
        column.choice(outcomes, partial(self._filter, text=games.text), games.outcome)
        for row in games.rows(self.index, self.choose):
            column.row(row, height=_ROW_HEIGHT, gap=_ROW_GAP)
        column.move_to(BROWSER, BROWSER.bottom - 70)
        text = "List the games with this in a player's name or their ending. Clear it for all."
        search, index = partial(self._filter, games.outcome), str(self.index)
        find = partial(self.ask, "Find", text, games.text, search, blank=True)
        ask = partial(self.ask, "Go to game", "Its index, from 0.", index, self._choose_typed)
        column.row(
            Button(games.text or "Find", find, ("ctrl+f",), text, chosen=bool(games.text)),
            Button("Go to game", ask, ("ctrl+g",), "Choose a game by its index."),
        )

    def _judge_controls(self, column: Column) -> None:
        analyst, analysis, mistakes = self.analyst, self.analysis, self.mistakes
        column.move_to(JUDGING, JUDGING.top)
        text = "The position before the loser's mistake that the game turned on."
        possible = bool(analysis or (analyst and analyst.analysing))
        button = Button("Deciding move", self.go_to_deciding, ("d",), text, possible, primary=True)
        column.row(button, height=38)
        column.move_to(JUDGING, VERDICT.bottom + 8)
        line, trying = self.line, bool(self.variation) or self._draft is not None
        refute, better = (partial(self._follow_line, one) for one in (False, True))
        refutes = "Play the mistake and what punishes it, which Right carries on."
        tries = "Try the judge's move in a variation, which Right carries on. Or click your own."
        may_try = bool(line or (analysis and not self.game.over))
        column.row(
            Button("Refutation", refute, ("r",), refutes, bool(line)),
            Button("Try judge's", better, ("v",), tries, may_try),
            height=_LOW_BUTTON,
        )
        switch = partial(self._show_line, not (line and line.better))
        back = partial(self.go_to, self.ply)
        column.row(
            Button("Other line", switch, ("tab",), "Show the mistake's other line.", bool(line)),
            Button("Back to game", back, ("escape",), "Leave the variation.", trying),
            height=_LOW_BUTTON,
        )
        jumps = self._jumps("Mistake", [one.ply for one in mistakes], "of the judge's mistakes")
        column.row(*jumps, height=_LOW_BUTTON, gap=0)
        game, first = self.replay.game, self._first_mistake_row
        listed = mistakes[first : first + _LISTED_MISTAKES]
        part = f"{first + 1}–{first + len(listed)} OF " if len(listed) < len(mistakes) else ""
        column.heading(f"MISTAKES: {part}{len(mistakes) or 'NONE'}" if analysis else "MISTAKES")
        for place, mistake in enumerate(listed, 1):
            star = " ★" if analysis and mistake == analysis.deciding else ""
            row = Button(
                f"{game.move_label(mistake.ply)}, {game.side_names[mistake.side]}{star}",
                partial(self._go_to_mistake, mistake),
                (str(place),),
                mistake.text,
                chosen=mistake.ply == self.ply,
                detail=f"−{mistake.loss:.2f}",
                subtitle=f"{self._painter.summary(mistake)}: {mistake.kind}",
                tone=-(mistake.side == self.side),
            )
            column.row(row, height=_ROW_HEIGHT, gap=_ROW_GAP)

    def _scene(self) -> Scene:
        scene, game = self.replay.scene(self.ply), self.game
        if self.variation:
            before = [scene.game, *self.variation][-2]
            headline = f"Variation: {status(game)}"
            scene = replace(scene, game=game, tactic=None, headline=headline, before=before)
        # In autoplay an animation must be over before the next move.
        seconds = min(ANIMATION_SECONDS, 1 / self._painter.pace if self.autoplay else math.inf)
        adviser = self.adviser if self.advising else None
        clickable = not self.dialog and self._click_at(self.pointer, LEFT)
        scene = replace(
            scene,
            index=self.index,
            agent=self.games.agents_side(self.replay.record),
            overlay=adviser.overlay(game, not self.variation) if adviser else None,
            judgement=self.judgement(),
            progress=self.progress(seconds),
            hover=Grid.of(game).square_at(self.pointer) if clickable else None,
            plan=self._draft,
            preview=True,
        )
        line = scene.judgement and scene.judgement.line
        return along_line(scene, line) if line else scene

    def _hint(self) -> str:
        if self._awaiting_deciding:
            return "The deciding move will come up when the analysis is done."
        if self._draft is not None:
            return (
                "Turn more pieces, then press Right to play the turn. Escape returns to the game."
            )
        if self.variation:
            return "Click a move, or press Right for the judge's. Escape returns to the game."
        if self.line:
            return "R: play the refutation.  V: play the better line.  Tab: show the other line."
        if kinds := self.blunders.get(self.ply):
            culprit = self.game.side_names[self.replay.game.at(self.ply - 1).mover]
            return f"By the rules alone, {culprit} has just blundered: {', '.join(kinds)}."
        return (
            "D: deciding move.  Left, Right: moves.  Up, Down: games.  "
            "Click the graph to jump, or the board to try a move."
        )

    def page(self) -> Page:
        scene, adviser = self._scene(), self.adviser if self.advising else None
        notice = self.notice or (adviser.failure if adviser else None)
        doing = self.analyst.status if self.analyst else _NO_JUDGE
        timeline = self.timeline._replace(ply=self.ply, status=doing)
        return Page(scene, self.column(), self._hint(), notice, self.dialog, timeline)
