"""The rules of both games, and how agents see them."""

import inspect
from typing import Any

from quintaquark.common.errors import UsageError, one_of
from quintaquark.games.batch import Batch
from quintaquark.games.game import Game
from quintaquark.games.quark.game import Quark
from quintaquark.games.quinta.game import Quinta

__all__ = ["Batch", "Game", "Quark", "Quinta", "UsageError", "make_game"]

GAMES: dict[str, type[Game]] = {game.name: game for game in (Quinta, Quark)}


def make_game(name: str, /, **options: Any) -> Game:
    """Make a game by name. `make_game(game.name, **game.options)` is the start of `game`.

    Args:
        name: "quinta" or "quark".
        **options: The arguments of `Quinta` or `Quark`.

    Returns:
        A new game.
    """
    one_of("the game", name, GAMES)
    known = inspect.signature(GAMES[name]).parameters
    for option in options:
        if option not in known:
            raise UsageError(f"{name} has no option {option!r}: its own are {', '.join(known)}")
    return GAMES[name](**options)
