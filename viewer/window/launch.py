"""Opening the window."""

import contextlib

from quintaquark.baselines.registry import Spec
from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike
from quintaquark.games import Game, UsageError
from quintaquark.viewer.display import has_display
from quintaquark.viewer.window.adviser import Adviser
from quintaquark.viewer.window.app import App
from quintaquark.viewer.window.library import Library
from quintaquark.viewer.window.match import HUMAN, Computer, Match
from quintaquark.viewer.window.play import PlayView
from quintaquark.viewer.window.play_quark import with_layout
from quintaquark.viewer.window.review import PLAY_VIEWS, ReviewView
from quintaquark.viewer.window.view import View
from quintaquark.viewer.window.worker import Worker


def play(
    game: Game,
    first: Spec = HUMAN,
    second: Spec | None = None,
    *,
    layout: PathLike | None = None,
    load: PathLike | None = None,
    seed: int | None = None,
) -> None:
    """Play until the window is closed. Each side is "human" or a player spec."""
    with contextlib.closing(Worker()) as worker:
        start = game if layout is None else with_layout(game, layout)
        view = play_view(worker, start, first, second, seed)
        if load is not None:
            view.reload(load)
        _show(view)


def review(path: PathLike, index: int = 0, player: Spec | None = None) -> None:
    """Step through the games of a file until the window is closed."""
    with contextlib.closing(Worker()) as worker:
        _show(review_view(worker, path, index, player))


def play_view(
    worker: Worker, game: Game, first: Spec, second: Spec | None, seed: int | None
) -> PlayView:
    if seed is not None:
        whole_number("seed", seed, 0)
    if second is None:
        second = "advanced" if _is_human(first) else HUMAN
    humans = [_is_human(first), _is_human(second)]
    named = [Computer.load(spec, game) for spec in (first, second) if not _is_human(spec)]
    # A person's seat goes to their opponent whenever the computer takes it over.
    computers = (2 * (named or [Computer.load("advanced", game)]))[:2]
    return PLAY_VIEWS[game.name](Match(game, humans, computers, worker, seed))


def review_view(worker: Worker, path: PathLike, index: int, player: Spec | None) -> ReviewView:
    library = Library(path, index)
    adviser = None if player is None else Adviser(player, library.records[index].replay(), worker)
    return ReviewView(library, index, adviser, worker)


def _is_human(spec: Spec) -> bool:
    return isinstance(spec, str) and spec.strip().lower() == HUMAN


def _show(view: View) -> None:
    if not has_display():
        view.close()
        raise UsageError(
            "there is no display to open a window on: to watch a recorded game, use "
            "quintaquark render FILE --out game.gif"
        )
    App(view).run()
