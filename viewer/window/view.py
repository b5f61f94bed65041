"""What playing and reviewing share: buttons, keys, dialogs and notices."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

from quintaquark.games import UsageError
from quintaquark.viewer.geometry import WINDOW, Point
from quintaquark.viewer.scene import Button, Column, Dialog, Page, button_at

LEFT, MIDDLE, RIGHT = 1, 2, 3
ENTER = "return"
ANIMATION_SECONDS = 0.35
_NOTICE_SECONDS = 4
_MAX_ENTRY = 1000

Action = Callable[[], None]


class View(ABC):
    """Takes clicks and keys, and says what to show. Points are in the units of `geometry`."""

    title: str
    size: Point = WINDOW

    def __init__(self, opener: "View | None") -> None:
        #: The view to go back to.
        self.opener = opener
        self.dialog: Dialog | None = None
        #: What the window shows next: this view, another, or nothing.
        self.successor: View | None = self
        #: Tones waiting to be played.
        self.cues: list[str] = []
        self.pointer: Point = (-1, -1)
        self.now = 0.0
        self._label_pressed: str | None = None
        self._notice: tuple[str | None, float] = (None, -math.inf)

    @property
    @abstractmethod
    def moved_at(self) -> float:
        """The time of the last move, or minus infinity if it is not to be animated."""

    @abstractmethod
    def column(self) -> Column: ...

    @abstractmethod
    def page(self) -> Page: ...

    @abstractmethod
    def on_press(self, at: Point, button: int) -> None:
        """A mouse button went down, and not on one of the window's buttons."""

    def on_release(self, at: Point) -> None:
        return

    def on_key(self, key: str) -> None:
        return

    def on_wheel(self, notches: int) -> None:
        return

    def close(self) -> None:
        """Stop any work in the background."""
        return

    @property
    def busy(self) -> bool:
        """Whether the picture may change by itself."""
        return self.notice is not None

    def tick(self, now: float) -> None:
        self.now = now

    def progress(self, seconds: float = ANIMATION_SECONDS) -> float:
        """How much of the last move's animation has run."""
        return min((self.now - self.moved_at) / seconds, 1)

    def toggle(self, setting: str) -> Action:
        """The action that turns one of the view's flags on or off."""
        return lambda: setattr(self, setting, not getattr(self, setting))

    def leave(self) -> None:
        self.successor = self.opener

    @property
    def buttons(self) -> list[Button]:
        return self.dialog.buttons if self.dialog else self.column().buttons

    def move(self, at: Point) -> None:
        self.pointer = at

    def press(self, at: Point, button: int) -> None:
        self.pointer = at
        if pressed := button_at(self.buttons, at):
            self._activate(pressed)
        elif not self.dialog:
            self.on_press(at, button)

    def key(self, key: str, held: bool = False) -> None:
        """A key that is `held` down presses no other button than it did at first."""
        button = next((button for button in self.buttons if key in button.keys), None)
        if not held:
            self._label_pressed = button.label if button else None
        if button:
            if not held or (button.repeats and button.label == self._label_pressed):
                self._activate(button)
        elif not self.dialog:
            self.on_key(key)
        elif self.dialog.entry is not None and key in ("backspace", "left", "right", "end"):
            if key == "backspace":
                self.dialog.entry = self.dialog.entry[:-1] if self.dialog.edited else ""
            self.dialog.edited = True

    def write(self, text: str) -> None:
        if self.dialog and self.dialog.entry is not None:
            kept = self.dialog.entry if self.dialog.edited else ""
            self.dialog.entry, self.dialog.edited = (kept + text)[:_MAX_ENTRY], True

    def _activate(self, button: Button) -> None:
        if button.enabled:
            self.dialog, self._notice = None, (None, -math.inf)
            self.attempt(button.action)

    def attempt(self, action: Action) -> None:
        try:
            action()
        except UsageError as error:
            self.tell("That did not work", str(error))

    @property
    def notice(self) -> str | None:
        text, until = self._notice
        return text if self.now < until else None

    def notify(self, text: str | None) -> None:
        self._notice = (text, self.now + _NOTICE_SECONDS)

    def tell(self, title: str, text: str, rules: bool = False) -> None:
        close = Button("Close", lambda: None, (ENTER, "escape"), primary=True)
        self.dialog = Dialog(title, text, [close], rules=rules, window=self.size)

    def confirm(self, title: str, text: str, verb: str, action: Action) -> None:
        """The action loses something, so Enter cancels: pressed twice, it must do no harm."""
        cancel = Button("Cancel", lambda: None, (ENTER, "escape", "n"), primary=True)
        self.dialog = Dialog(title, text, [Button(verb, action, ("y",)), cancel], window=self.size)

    def ask(
        self, title: str, text: str, offer: str, action: Callable[[str], None], blank: bool = False
    ) -> None:
        """Have a line typed in place of `offer`. An empty one cancels, unless it may be `blank`."""

        def accept() -> None:
            if (answer := (dialog.entry or "").strip()) or blank:
                action(answer)

        cancel = Button("Cancel", lambda: None, ("escape",))
        choices = [cancel, Button(title, accept, (ENTER,), primary=True)]
        dialog = self.dialog = Dialog(title, text, choices, entry=offer, window=self.size)
