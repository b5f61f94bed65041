"""The controls that playing Quinta and playing Quark share."""

from abc import abstractmethod
from functools import partial

from quintaquark.common.files import PathLike
from quintaquark.games import Game
from quintaquark.games.records import Record
from quintaquark.viewer.geometry import CARDS, Grid, Point, Square
from quintaquark.viewer.page import Button, Column, Page
from quintaquark.viewer.replay import last_tactic
from quintaquark.viewer.scene import Scene, status
from quintaquark.viewer.window.match import HUMAN, SKILLS, Computer, Match
from quintaquark.viewer.window.saves import Saves
from quintaquark.viewer.window.view import Action, View


class PlayView(View):
    skill_heading = "SKILL"

    def __init__(self, match: Match, opener: View | None = None) -> None:
        """`opener` is the view to go back to."""
        super().__init__()
        self.match, self.opener = match, opener
        self.title = match.game.name.capitalize()
        self.saves = Saves(match.game.name)
        self.sound = True
        self._opened_with = match.game.notation
        self.position_changed()

    @abstractmethod
    def turn_controls(self, column: Column) -> None:
        """The buttons at the top."""

    @abstractmethod
    def hint(self) -> str:
        """What a person can do now."""

    def position_changed(self) -> None:
        return

    def layout_controls(self, column: Column) -> None:
        return

    def record(self) -> Record:
        return self.match.record()

    @property
    def game(self) -> Game:
        return self.match.game

    @property
    def busy(self) -> bool:
        return super().busy or self.match.computer_to_move

    @property
    def animating(self) -> bool:
        return self.progress_since(self.match.moved_at) < 1

    def square_at(self, at: Point) -> Square | None:
        return Grid.of(self.game).square_at(at)

    def tick(self, now: float) -> None:
        super().tick(now)
        plies, captures, failure = self.game.plies, self.game.captures, self.match.failure
        # A dialog speaks of the game as it stands, so the game waits for it.
        self.match.tick(now, paused=self.dialog is not None)
        if self.game.plies != plies:
            self.moved(captures)
        if self.match.failure and not failure:
            self.tell("The computer has stopped", self.match.failure)

    def moved(self, captures_before: tuple[int, int]) -> None:
        self.position_changed()
        self.notify(f"{status(self.game)}. {self.hint()}" if self.game.over else None)
        captured = self.game.captures != captures_before
        self.cue("end" if self.game.over else "capture" if captured else "move")

    def cue(self, name: str) -> None:
        if self.sound:
            self.cues.append(name)

    def close(self) -> None:
        self.match.interrupt()

    def page(self) -> Page:
        match, game, headline = self.match, self.game, None
        hint = match.failure or self.hint()
        if match.computer_to_move:
            headline = f"{game.side_names[game.mover]} is thinking…"
            hint = f"The computer plays {game.side_names[game.mover]}."
        progress = self.progress_since(match.moved_at)
        scene = Scene(game, last_tactic(match.tactics), match.names, None, headline, progress)
        return Page(scene, self.column(), hint, self.notice, self.dialog)

    def column(self) -> Column:
        column = Column()
        self.turn_controls(column)
        self._computer_controls(column)
        column.heading("GAME")
        column.row(
            Button("Save", self._ask_to_save, ("ctrl+s",), "Save this game to a file."),
            Button("Reload", self._ask_to_reload, ("ctrl+o",), "Go on with a saved game."),
        )
        reset = partial(self.before_leaving, "Reset", self.reset)
        about = partial(self.tell, f"The rules of {self.title}", "", self.game.name)
        column.row(
            Button("Reset", reset, ("ctrl+n",), "Start a new game."),
            Button("About", about, ("f1",), "The rules, with diagrams."),
        )
        self.layout_controls(column)
        sound = f"Sound {'on' if self.sound else 'off'}"
        column.row(Button(sound, self._toggle_sound, ("m",), "Turn the tones on or off."))
        label = "Back to review" if self.opener else "Exit"
        leave = partial(self.before_leaving, "Leave", self._leave)
        column.last_row(Button(label, leave, ("ctrl+q",), "Leave this game."))
        return column

    def _computer_controls(self, column: Column) -> None:
        match, playing = self.match, not self.game.over
        alone, under_way = playing and not any(match.humans), match.running and not match.waiting
        column.heading("COMPUTER")
        column.row(
            Button(
                "Run", match.run, ("r",), "With no human player, play on.", alone and not under_way
            ),
            Button("Halt", match.halt, ("h",), "Stop the run.", alone and under_way),
            Button("Step", match.step, ("s",), "The computer makes the next move.", playing),
        )
        column.heading(self.skill_heading)
        names = [computer.name for computer in match.computers]
        column.row(
            *(
                Button(
                    skill.capitalize(),
                    partial(self._use_skill, skill),
                    (key,),
                    f"The classic computer plays at {skill} skill.",
                    chosen=names == [skill, skill],
                )
                for skill, key in zip(SKILLS, ("f2", "f3"), strict=True)
            )
        )
        named = [computer.name for computer in match.named]
        if named not in ([skill, skill] for skill in SKILLS):
            label, restore = " / ".join(dict.fromkeys(named)), partial(match.use, match.named)
            column.row(
                Button(label, restore, ("f4",), f"Play with {label}.", chosen=names == named)
            )

    def _use_skill(self, skill: str) -> None:
        self.match.use([Computer.load(skill, self.game)] * 2)

    def _toggle_sound(self) -> None:
        self.sound = not self.sound

    def _leave(self) -> None:
        self.successor = self.opener

    def toggled_card(self, at: Point) -> bool:
        """A click on a side's card hands it to the computer, or takes it back."""
        flips = [card.collidepoint(at) for card in CARDS]
        if any(flips):
            self.match.seat(
                [human != flip for human, flip in zip(self.match.humans, flips, strict=True)]
            )
            self.match.running = True
        return any(flips)

    def back_up(self) -> None:
        self.match.back_up()
        self.position_changed()

    def reset(self) -> None:
        self.match.resume(self.match.start)
        self.saves.stored = None
        self.position_changed()

    def before_leaving(self, verb: str, action: Action) -> None:
        moves = self.game.notation
        kept = [[], self._opened_with, self.saves.stored.moves if self.saves.stored else []]
        if self.game.over or moves in kept:
            action()
        else:
            self.confirm("This game is not saved", "Its moves will be lost.", verb, action)

    def _ask_to_save(self) -> None:
        text = "The file to write. Review and render read it too."
        self.ask("Save", text, self.saves.path, self._save)

    def _save(self, path: str) -> None:
        record = self.record()

        def write() -> None:
            self.saves.write(path, record)
            self.notify(f"Saved to {path}.")

        if self.saves.would_lose(path, record):
            text = f"{path} holds something other than an earlier save of this game."
            self.confirm("Replace the file?", text, "Replace", write)
        else:
            write()

    def _ask_to_reload(self) -> None:
        self.ask("Reload", "The saved game to go on with.", self.saves.path, self.reload)

    def reload(self, path: PathLike) -> None:
        record = self.saves.read(path)
        game = record.replay()

        def resume() -> None:
            self.resume(game, record)
            self.saves.remember(path, record)
            self.notify(f"Reloaded {path}.")

        self.before_leaving("Reload", resume)

    def resume(self, game: Game, record: Record) -> None:
        self.match.resume(game, record.tactics)
        # Only who is human is restored. A spec from a file could name any code to run.
        if HUMAN in record.players:
            self.match.seat([player == HUMAN for player in record.players])
        self.match.halt()
        self.position_changed()
