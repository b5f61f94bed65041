"""Quinta's light network, as kernels. It rates a point by the four lines through it.

Points that share a promising row pass each other one message, which shows a threat's follow-up.
`line_inputs` prepares a batch for `LineNetwork`, which trains in torch. `evaluate` is the same
forward pass for the tree search, with the pattern MLP baked into a table.
"""

from typing import NamedTuple

import numpy as np

from quintaquark.baselines.checkpoints import KINDS, Tensors
from quintaquark.baselines.layers import Activations, Int32s, Vector, Weights, leaky_relu, record_of
from quintaquark.baselines.quinta.networks.patterns import (
    BAG,
    LINK_KINDS,
    MAX_LINKS,
    MESSAGE,
    MESSAGE_SCALE,
    TABLE_ROWS,
    LineBoard,
    cell_at,
    embed_patterns,
    empty_board,
    frozen_linear,
    list_links,
    list_points,
    pattern_inputs,
    pattern_row,
    point_at,
    score_row,
    toggle,
    value_of,
    value_parts,
    value_shapes,
)
from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.common.jit.vectors import (
    filled_like,
    greater,
    plus,
    row,
    scaled,
    set_row,
    times,
    total,
)
from quintaquark.games.quinta.encoding import FOE_PAIRS, FOE_STONES, OWN_PAIRS, OWN_STONES
from quintaquark.games.quinta.lines import CELLS, DIRECTIONS
from quintaquark.games.quinta.rules import QuintaState
from quintaquark.games.rules import Int8s, Int64s

#: Narrower networks are padded with zeros.
WIDTH = KINDS["lines"].search_width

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
        "names": ["embedding", "sent", "messages", "logits"],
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


class LineInputs(NamedTuple):
    """The points worth rating, of all positions in a row."""

    #: (points, BAG) rows of the table
    bags: Int32s
    #: Each point's place in the flattened (positions, size²) logits.
    places: Int64s
    #: Where each position's points start.
    offsets: Int64s
    #: For each point and kind of link in turn: the linked `point * LINK_KINDS + kind`.
    links: Int32s
    link_offsets: Int32s


@inlined
def load_observation(seen: Int8s, empty: Structs[LineBoard], boards: Structs[LineBoard]) -> int:
    """Put an observation on `boards[0]`, the mover's stones in colour 0. Returns `score_row`."""
    boards[0] = empty[0]
    for rank in range(seen.shape[-1]):
        for col in range(seen.shape[-1]):
            if seen[OWN_STONES, rank, col] | seen[FOE_STONES, rank, col]:
                toggle(boards[0], cell_at(rank, col), 0 if seen[OWN_STONES, rank, col] else 1)
    return score_row(seen[OWN_PAIRS, 0, 0], seen[FOE_PAIRS, 0, 0])


@entry
def _fill(
    planes: Int8s, empty: Structs[LineBoard], boards: Structs[LineBoard], inputs: LineInputs
) -> tuple[int, int]:
    board, size, points, links = boards[0], planes.shape[-1], 0, 0
    for position in range(len(planes)):
        score = load_observation(planes[position], empty, boards)
        inputs.offsets[position] = points
        for cell in board.cells[: list_points(board, points)]:
            for direction in range(DIRECTIONS):
                inputs.bags[points, direction] = pattern_row(board, cell, direction, 0)
            inputs.bags[points, DIRECTIONS] = score
            inputs.places[points] = position * size * size + point_at(board, cell)
            for kind in range(LINK_KINDS):
                first = inputs.link_offsets[points * LINK_KINDS + kind] = links
                links = list_links(board, cell, kind, inputs.links, first)
                for link in range(first, links):
                    inputs.links[link] = inputs.links[link] * LINK_KINDS + kind
            points += 1
    return points, links


def line_inputs(planes: Int8s) -> LineInputs:
    empty, most = empty_board(planes.shape[-1]), planes[:, 0].size
    room = LineInputs(
        np.empty((most, BAG), np.int32),
        np.empty(most, np.int64),
        np.empty(len(planes), np.int64),
        np.empty(most * MAX_LINKS, np.int32),
        np.empty(most * LINK_KINDS, np.int32),
    )
    points, links = _fill(planes, empty, empty.copy(), room)
    lengths = points, points, len(planes), links, points * LINK_KINDS
    return LineInputs(*(array[:length] for array, length in zip(room, lengths, strict=True)))  # type: ignore[index]


def bake(tensors: Tensors, width: int) -> Structs[Weights]:
    receive_own, receive_foe = np.split(tensors["receive.weight"].T * MESSAGE_SCALE, LINK_KINDS)
    parts = {
        "table": np.concatenate(
            [embed_patterns(tensors, pattern_inputs(0), frozen_linear), tensors["score"]]
        ),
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
def _gather_messages(
    board: LineBoard, work: Activations, cell: int, colour: int, kind: int
) -> Vector:
    numbers = scratch(MAX_LINKS, np.int32)
    messages = filled_like(row(work.messages, 0), 0)
    for link in range(list_links(board, cell, colour, numbers, 0)):
        messages = plus(messages, row(work.messages, numbers[link] * LINK_KINDS + kind))
    return messages


@kernel
def evaluate(
    network: Weights, state: QuintaState, board: LineBoard, points: int, work: Activations
) -> float:
    mover = state.mover
    score = row(network.table, score_row(state.pairs[mover], state.pairs[1 - mover]))
    for number in range(points):
        embedding = score
        for direction in range(DIRECTIONS):
            pattern = pattern_row(board, board.cells[number], direction, mover)
            embedding = plus(embedding, row(network.table, pattern))
        embedding = leaky_relu(embedding)
        sent = plus(times(embedding, network.send, 0), row(network.send_bias, 0))
        set_row(work.sent, number, leaky_relu(sent))
        set_row(work.embedding, number, embedding)

    highest, summed = filled_like(score, -np.inf), filled_like(score, 0)
    for number in range(points):
        cell = board.cells[number]
        features = plus(
            times(row(work.embedding, number), network.mix, 0), row(network.mix_bias, 0)
        )
        features = plus(
            features, times(_gather_messages(board, work, cell, mover, 0), network.receive_own, 0)
        )
        features = plus(
            features,
            times(_gather_messages(board, work, cell, 1 - mover, 1), network.receive_foe, 0),
        )
        features = leaky_relu(features)
        work.logits[number] = total(scaled(features, row(network.logit, 0)))
        highest, summed = greater(highest, features), plus(summed, features)

    return value_of(network, highest, summed, points)
