"""What each environment id stands for, and the arguments that all environments share."""

import inspect
from typing import Any, NamedTuple

from quintaquark.common.errors import one_of, whole_number
from quintaquark.games import GAMES, Batch, Game, UsageError, make_game


class GameEnvSpec(NamedTuple):
    game: str
    #: The values of `actions=`, the default first.
    encodings: tuple[str, ...]
    #: With fewer environments each, waking a thread costs more than it saves.
    envs_per_thread: int


ENV_SPECS = {
    "Quinta-v0": GameEnvSpec("quinta", ("point",), 384),
    "Quark-v0": GameEnvSpec("quark", ("rotate", "face"), 48),
    "QuarkGrid-v0": GameEnvSpec("quark", ("grid",), 48),
    "QuarkSequential-v0": GameEnvSpec("quark", ("sequential",), 256),
}
_USUAL_IDS = {"quinta": "Quinta-v0", "quark": "Quark-v0"}


def resolve_id(name: str) -> str:
    """An id as it is registered. A game's name stands for its usual id."""
    bare = name.removeprefix("quintaquark:") if isinstance(name, str) else name
    one_of("the environment", bare, [*ENV_SPECS, *_USUAL_IDS])
    return _USUAL_IDS.get(bare, bare)


class EnvOptions:
    """The checked arguments that do not depend on who plays."""

    def __init__(
        self,
        kind: GameEnvSpec,
        /,
        *,
        opening_plies: int = 0,
        reward: str = "outcome",
        illegal: str = "lose",
        actions: str | None = None,
        **game_options: Any,
    ) -> None:
        one_of("reward", reward, ("outcome", "material"))
        one_of("illegal", illegal, ("lose", "raise"))
        self.rewards_material, self.raises = reward == "material", illegal == "raise"
        self.encoding = kind.encodings[0] if actions is None else actions
        one_of("actions", self.encoding, kind.encodings)
        self.start = _start(kind.game, game_options)
        most = self.start.logs.shape[1] - 1
        self.opening_plies = whole_number("opening_plies", opening_plies, 0, most)


def _start(game: str, options: dict[str, Any]) -> Game:
    known = inspect.signature(GAMES[game]).parameters
    for name in options:
        if name not in known:
            raise UsageError(
                f"unknown argument {name!r}: the environments take opening_plies, reward, illegal, "
                f"actions and render_mode, the single-agent ones opponent and seat, and {game} "
                f"takes {', '.join(known)}"
            )
    return make_game(game, **options)


def given_position(batch: Batch, options: dict[str, Any] | None) -> Game | None:
    """The checked start that `reset`'s options name, if any."""
    if not options or options.get("game") is None:
        return None
    game = batch.adapt(options["game"])
    game.require_playing()
    return game
