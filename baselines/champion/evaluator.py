"""`LineNetwork` as a kernel, with its pattern MLP baked into a table."""

import numpy as np

from quintaquark.baselines.networks.checkpoint import LEAK, Tensors
from quintaquark.baselines.networks.line_codes import (
    FIRST_SCORE,
    LINK_KINDS,
    MAX_LINKS,
    MESSAGE,
    MESSAGE_SCALE,
    PATTERNS,
    TABLE_ROWS,
    list_links,
    pattern_row,
    score_row,
)
from quintaquark.games.jit import inlined, kernel
from quintaquark.games.jit.machine import CACHE_LINE, scratch
from quintaquark.games.jit.vectors import (
    filled_like,
    greater,
    plus,
    row,
    scaled,
    set_row,
    times,
    total,
)
from quintaquark.games.quinta.lines import CELLS, DIRECTIONS
from quintaquark.games.rules import State

#: Narrower networks are padded with zeros.
WIDTH = 48
_HIDDEN = 2 * WIDTH

_SHAPES = {
    "table": (TABLE_ROWS, WIDTH),
    "mix": (WIDTH, WIDTH),
    "mix_bias": (1, WIDTH),
    "send": (WIDTH, LINK_KINDS * MESSAGE),
    "send_bias": (1, LINK_KINDS * MESSAGE),
    "receive_own": (MESSAGE, WIDTH),
    "receive_foe": (MESSAGE, WIDTH),
    "logit": (1, WIDTH),
    "from_max": (WIDTH, _HIDDEN),
    "from_mean": (WIDTH, _HIDDEN),
    "hidden_bias": (1, _HIDDEN),
    "value": (1, _HIDDEN),
    "value_bias": (1, 1),
}
NETWORK = np.dtype([(name, np.float32, shape) for name, shape in _SHAPES.items()], align=True)
#: By a point's number. The two message fields are the same memory, whole and by kind of link.
ACTIVATIONS = np.dtype(
    {
        "names": ["alone", "sent", "messages", "logits"],
        "formats": [
            (np.float32, (CELLS, WIDTH)),
            (np.float32, (CELLS, LINK_KINDS * MESSAGE)),
            (np.float32, (CELLS * LINK_KINDS, MESSAGE)),
            (np.float32, CELLS),
        ],
        "offsets": [0, *[4 * CELLS * WIDTH] * 2, 4 * CELLS * (WIDTH + LINK_KINDS * MESSAGE)],
    },
    align=True,
)


def aligned_record(dtype: np.dtype[np.void]) -> State:
    """An array of one zeroed record. It starts on a cache line, so no vector straddles two."""
    memory = np.zeros(dtype.itemsize + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + dtype.itemsize].view(dtype)


def bake(tensors: Tensors) -> State:
    """A `LineNetwork`'s tensors as an array of one `NETWORK`."""
    squares = np.eye(4, dtype=np.float32)[PATTERNS]
    patterns = np.stack([squares, squares[:, ::-1]]).reshape(2, FIRST_SCORE, -1)
    for layer in (0, 2, 4):
        inputs = np.maximum(patterns, LEAK * patterns)
        patterns = inputs @ tensors[f"pattern.{layer}.weight"].T + tensors[f"pattern.{layer}.bias"]
    receive_own, receive_foe = np.split(tensors["receive.weight"].T * MESSAGE_SCALE, LINK_KINDS)
    from_max, from_mean = np.split(tensors["value.0.weight"].T, 2)
    parts = {
        "table": np.concatenate([patterns.sum(0), tensors["score"]]),
        "mix": tensors["mix.weight"].T,
        "mix_bias": tensors["mix.bias"],
        "send": tensors["send.weight"].T,
        "send_bias": tensors["send.bias"],
        "receive_own": receive_own,
        "receive_foe": receive_foe,
        "logit": tensors["logit.weight"],
        "from_max": from_max,
        "from_mean": from_mean,
        "hidden_bias": tensors["value.0.bias"],
        "value": tensors["value.2.weight"],
        "value_bias": tensors["value.2.bias"],
    }
    network = aligned_record(NETWORK)
    for name, part in parts.items():
        rows, columns = np.atleast_2d(part).shape
        network[name][0, :rows, :columns] = part
    return network


@inlined
def _rectified(vector: State) -> State:
    return greater(vector, scaled(vector, filled_like(vector, LEAK)))


@inlined
def _heard(board: State, work: State, cell: int, colour: int, kind: int) -> State:
    numbers = scratch(MAX_LINKS, np.int32)
    heard = filled_like(row(work.messages, 0), 0)
    for link in range(list_links(board, cell, colour, numbers, 0)):
        heard = plus(heard, row(work.messages, numbers[link] * LINK_KINDS + kind))
    return heard


@kernel
def evaluate(network: State, state: State, board: State, points: int, work: State) -> float:
    """Rate the `points` that `list_points` found, into `work.logits`, and return the raw value.

    The logits lack their common bias, which no choice among them depends on.
    """
    mover = state.mover
    score = row(network.table, score_row(state.pairs[mover], state.pairs[1 - mover]))
    for number in range(points):
        alone = score
        for direction in range(DIRECTIONS):
            pattern = pattern_row(board, board.cells[number], direction, mover)
            alone = plus(alone, row(network.table, pattern))
        alone = _rectified(alone)
        sent = plus(times(alone, network.send), row(network.send_bias, 0))
        set_row(work.sent, number, _rectified(sent))
        set_row(work.alone, number, alone)

    highest, summed = filled_like(score, -np.inf), filled_like(score, 0)
    for number in range(points):
        cell = board.cells[number]
        features = plus(times(row(work.alone, number), network.mix), row(network.mix_bias, 0))
        features = plus(features, times(_heard(board, work, cell, mover, 0), network.receive_own))
        features = plus(
            features, times(_heard(board, work, cell, 1 - mover, 1), network.receive_foe)
        )
        features = _rectified(features)
        work.logits[number] = total(scaled(features, row(network.logit, 0)))
        highest, summed = greater(highest, features), plus(summed, features)

    mean = scaled(summed, filled_like(summed, 1 / max(points, 1)))
    hidden = plus(times(highest, network.from_max), times(mean, network.from_mean))
    hidden = _rectified(plus(hidden, row(network.hidden_bias, 0)))
    return total(scaled(hidden, row(network.value, 0))) + network.value_bias[0, 0]  # type: ignore[no-any-return]
