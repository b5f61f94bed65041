"""`GraphNetwork` as a kernel, compiled for its width and depth."""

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
from quintaquark.baselines.networks.graph_links import (
    CENTRES,
    GRAPH_ROWS,
    KINDS,
    MAX_LINKS,
    describe_node,
    list_stones,
)
from quintaquark.baselines.networks.graph_steps import heard_by
from quintaquark.baselines.networks.line_codes import score_row
from quintaquark.games.jit import kernel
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


def activations(width: int) -> np.dtype[np.void]:
    """By a node's number."""
    return np.dtype(
        [
            ("features", np.float32, (CELLS, width)),
            ("heard", np.float32, (CELLS, width)),
            ("logits", np.float32, CELLS),
            ("link_offsets", np.int32, CELLS + 1),
            ("links", np.int32, CELLS * MAX_LINKS + 1),
        ],
        align=True,
    )


def bake(tensors: Tensors, width: int, depth: int) -> State:
    def stacked(name: str) -> np.ndarray:
        return np.vstack([tensors[name.format(layer)].T for layer in range(depth)])

    points, *stones = np.split(pattern_table(tensors, len(CENTRES)), len(CENTRES))
    parts = {
        "table": np.concatenate([points, tensors["score"], *stones]),
        "gates": tensors["gates"].reshape(-1, width),
        "mix": stacked("mix.{}.weight"),
        "context": stacked("context.{}.weight"),
        "context_bias": stacked("context.{}.bias"),
        "logit": tensors["logit.weight"],
    }
    rows = GRAPH_ROWS, depth * KINDS, depth * width, depth * width, depth, 1
    shapes = {name: (count, width) for name, count in zip(parts, rows, strict=True)}
    return record_of(parts | value_parts(tensors), shapes | value_shapes(width))


@kernel
def evaluate(network: State, state: State, board: State, points: int, work: State) -> float:
    mover, nodes = state.mover, list_stones(board, points, 0)
    score = row(network.table, score_row(state.pairs[mover], state.pairs[1 - mover]))
    highest, summed = filled_like(score, -np.inf), filled_like(score, 0)
    bag, links = scratch(DIRECTIONS, np.int64), 0
    for node in range(nodes):
        links = describe_node(board, board.cells[node], mover, bag, work.links, links)
        work.link_offsets[node + 1] = links
        features = score
        for direction in range(DIRECTIONS):
            features = plus(features, row(network.table, bag[direction]))
        features = rectified(features)
        set_row(work.features, node, features)
        highest = greater(highest, features)

    for layer in range(len(network.context_bias)):
        for node in range(nodes):
            heard = heard_by(
                node, work.features, network.gates, layer * KINDS, work.links, work.link_offsets
            )
            set_row(work.heard, node, heard)
        context = plus(times(highest, network.context, layer), row(network.context_bias, layer))
        highest, summed = filled_like(score, -np.inf), filled_like(score, 0)
        for node in range(nodes):
            features = times(row(work.heard, node), network.mix, layer)
            features = rectified(plus(plus(features, context), row(work.features, node)))
            set_row(work.features, node, features)
            highest, summed = greater(highest, features), plus(summed, features)

    for point in range(points):
        work.logits[point] = total(scaled(row(work.features, point), row(network.logit, 0)))
    return value_of(network, highest, summed, nodes)
