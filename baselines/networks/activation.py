"""The activation of every network."""

from typing import Any

from quintaquark.games.jit import inlined
from quintaquark.games.jit.vectors import filled_like, greater, scaled

#: The slope below 0. With none, half the units die in the first minutes.
LEAK = 0.1


@inlined
def rectified(vector: Any) -> Any:
    return greater(vector, scaled(vector, filled_like(vector, LEAK)))
