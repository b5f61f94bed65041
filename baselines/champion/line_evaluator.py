"""`LineNetwork` as a kernel, with its pattern MLP baked into a table."""

import numpy as np

from quintaquark.baselines.champion.baking import (
    pattern_table,
    record_of,
    value_of,
    value_parts,
    value_shapes,
)
from quintaquark.baselines.networks.activation import rectified
from quintaquark.baselines.networks.checkpoint import Tensors
from quintaquark.baselines.networks.line_codes import (
    LINK_KINDS,
    MAX_LINKS,
    MESSAGE,
    MESSAGE_SCALE,
    TABLE_ROWS,
    list_links,
    pattern_row,
    score_row,
)
from quintaquark.games.jit import inlined, kernel
from quintaquark.games.jit.machine import scratch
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

_SHAPES = {
    "table": (TABLE_ROWS, WIDTH),
    "mix": (WIDTH, WIDTH),
    "mix_bias": (1, WIDTH),
    "send": (WIDTH, LINK_KINDS * MESSAGE),
    "send_bias": (1, LINK_KINDS * MESSAGE),
    "receive_own": (MESSAGE, WIDTH),
    "receive_foe": (MESSAGE, WIDTH),
    "logit": (1, WIDTH),
    **value_shapes(WIDTH),
}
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


def bake(tensors: Tensors) -> State:
    receive_own, receive_foe = np.split(tensors["receive.weight"].T * MESSAGE_SCALE, LINK_KINDS)
    parts = {
        "table": np.concatenate([pattern_table(tensors), tensors["score"]]),
        "mix": tensors["mix.weight"].T,
        "mix_bias": tensors["mix.bias"],
        "send": tensors["send.weight"].T,
        "send_bias": tensors["send.bias"],
        "receive_own": receive_own,
        "receive_foe": receive_foe,
        "logit": tensors["logit.weight"],
        **value_parts(tensors),
    }
    for name, part in parts.items():
        missing = np.subtract(_SHAPES[name], np.atleast_2d(part).shape)
        parts[name] = np.pad(np.atleast_2d(part), [(0, count) for count in missing])
    return record_of(parts, _SHAPES)


@inlined
def _heard(board: State, work: State, cell: int, colour: int, kind: int) -> State:
    numbers = scratch(MAX_LINKS, np.int32)
    heard = filled_like(row(work.messages, 0), 0)
    for link in range(list_links(board, cell, colour, numbers, 0)):
        heard = plus(heard, row(work.messages, numbers[link] * LINK_KINDS + kind))
    return heard


@kernel
def evaluate(network: State, state: State, board: State, points: int, work: State) -> float:
    mover = state.mover
    score = row(network.table, score_row(state.pairs[mover], state.pairs[1 - mover]))
    for number in range(points):
        alone = score
        for direction in range(DIRECTIONS):
            pattern = pattern_row(board, board.cells[number], direction, mover)
            alone = plus(alone, row(network.table, pattern))
        alone = rectified(alone)
        sent = plus(times(alone, network.send, 0), row(network.send_bias, 0))
        set_row(work.sent, number, rectified(sent))
        set_row(work.alone, number, alone)

    highest, summed = filled_like(score, -np.inf), filled_like(score, 0)
    for number in range(points):
        cell = board.cells[number]
        features = plus(times(row(work.alone, number), network.mix, 0), row(network.mix_bias, 0))
        features = plus(
            features, times(_heard(board, work, cell, mover, 0), network.receive_own, 0)
        )
        features = plus(
            features, times(_heard(board, work, cell, 1 - mover, 1), network.receive_foe, 0)
        )
        features = rectified(features)
        work.logits[number] = total(scaled(features, row(network.logit, 0)))
        highest, summed = greater(highest, features), plus(summed, features)

    return value_of(network, highest, summed, points)
