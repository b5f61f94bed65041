"""The single environments that a batch stands for, for callers that address them by name."""

import functools
from collections.abc import Sequence
from typing import Any

from quintaquark.envs import spaces
from quintaquark.envs.display import Display
from quintaquark.envs.engine import Engine
from quintaquark.envs.opponents import Opponent

METHODS = ("action_masks", "set_opponent", "render")


class Members:
    """Each of `METHODS` is the single environment's, for many slots at the price of one."""

    def __init__(self, engine: Engine, display: Display) -> None:
        self._engine, self._display = engine, display
        #: The attributes that all have in common.
        self.shared: dict[str, Any] = {
            "render_mode": display.mode,
            "metadata": display.metadata,
            "observation_space": spaces.observation_space(engine.encoding),
            "action_space": spaces.action_space(engine.encoding),
        }

    def action_masks(self, slots: Sequence[int]) -> list[Any]:
        return list(self._engine.action_masks()[slots])

    def set_opponent(self, slots: Sequence[int], opponent: Opponent) -> list[None]:
        self._engine.set_opponent(opponent, slots)
        return [None] * len(slots)

    def render(self, slots: Sequence[int]) -> list[Any]:
        """In `human` mode one window shows the first game."""
        engine, windowed = self._engine, self._display.mode == "human"
        return [
            None
            if windowed and slot
            else self._display.render(engine.games[slot], engine.tactic(slot))
            for slot in slots
        ]

    def call(self, name: str, slots: Sequence[int], /, *args: Any, **kwargs: Any) -> list[Any]:
        if name not in METHODS:
            raise AttributeError(f"no method {name!r}: there are {', '.join(METHODS)}")
        results: list[Any] = getattr(self, name)(slots, *args, **kwargs)
        return results

    def attribute(self, name: str, slot: int) -> Any:
        if name == "game":
            return self._engine.games[slot]
        if name == "side":
            return self._engine.side(slot)
        if name in METHODS:
            return functools.partial(self._call_one, name, slot)
        if name not in self.shared:
            raise AttributeError(f"the environments have no attribute {name!r}")
        return self.shared[name]

    def _call_one(self, name: str, slot: int, /, *args: Any, **kwargs: Any) -> Any:
        return self.call(name, [slot], *args, **kwargs)[0]
