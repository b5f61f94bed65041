"""The two steps of a graph network's layer, and their gradients, as kernels."""

from typing import Any

import numpy as np

from quintaquark.baselines.networks.activation import LEAK, rectified
from quintaquark.baselines.networks.graph_links import ITSELF, KIND_BITS
from quintaquark.games.jit import entry, inlined
from quintaquark.games.jit.vectors import (
    filled_like,
    greater,
    if_greater,
    plus,
    plus_scaled,
    row,
    scaled,
    set_row,
)
from quintaquark.games.rules import Int64s

_KIND_MASK = (1 << KIND_BITS) - 1


@inlined
def heard_by(
    node: int, features: Any, gates: Any, first_gate: int, links: Any, offsets: Any
) -> Any:
    """The sum of the node's and its neighbours' features, each through its link's gate."""
    heard = scaled(row(features, node), row(gates, first_gate + ITSELF))
    for index in range(
        np.uint64(offsets[np.uint64(node)]), np.uint64(offsets[np.uint64(node + 1)])
    ):
        link = links[index]
        gate = row(gates, first_gate + (link & _KIND_MASK))
        heard = plus_scaled(heard, row(features, link >> KIND_BITS), gate)
    return heard


@entry
def relay(features: Any, gates: Any, heard: Any, links: Int64s, offsets: Int64s) -> None:
    for node in range(len(features)):
        set_row(heard, node, heard_by(node, features, gates, 0, links, offsets))


@inlined
def _add_product(matrix: Any, index: int, first: Any, second: Any) -> None:
    set_row(matrix, index, plus_scaled(row(matrix, index), first, second))


@entry
def relay_back(
    features: Any,
    gates: Any,
    by_heard: Any,
    by_features: Any,
    by_gates: Any,
    links: Int64s,
    offsets: Int64s,
) -> None:
    """`by_x` is the loss's gradient by `x`. The last two start at zero."""
    for node in range(len(features)):
        gradient = row(by_heard, node)
        _add_product(by_features, node, gradient, row(gates, ITSELF))
        _add_product(by_gates, ITSELF, gradient, row(features, node))
        for link in links[offsets[node] : offsets[node + 1]]:
            sender, kind = link >> KIND_BITS, link & _KIND_MASK
            _add_product(by_features, sender, gradient, row(gates, kind))
            _add_product(by_gates, kind, gradient, row(features, sender))


@entry
def settle(raw: Any, context: Any, features: Any, highest: Any, mean: Any, offsets: Int64s) -> None:
    """Add each position's context to its nodes, rectify them, and pool them."""
    for position in range(len(context)):
        shared, first, stop = row(context, position), offsets[position], offsets[position + 1]
        top, summed = filled_like(shared, -np.inf if stop > first else 0), filled_like(shared, 0)
        for node in range(first, stop):
            settled = rectified(plus(row(raw, node), shared))
            set_row(features, node, settled)
            top, summed = greater(top, settled), plus(summed, settled)
        set_row(highest, position, top)
        set_row(mean, position, scaled(summed, filled_like(summed, 1 / max(stop - first, 1))))


@entry
def settle_back(
    features: Any,
    highest: Any,
    by_features: Any,
    by_highest: Any,
    by_mean: Any,
    by_raw: Any,
    by_context: Any,
    offsets: Int64s,
) -> None:
    for position in range(len(highest)):
        top, first, stop = row(highest, position), offsets[position], offsets[position + 1]
        zero, leak = filled_like(top, 0), filled_like(top, LEAK)
        each = scaled(row(by_mean, position), filled_like(top, 1 / max(stop - first, 1)))
        unclaimed, summed = row(by_highest, position), zero
        for node in range(first, stop):
            settled = row(features, node)
            # Of equal maxima, the first takes the gradient.
            gradient = plus(row(by_features, node), if_greater(top, settled, zero, unclaimed))
            unclaimed = if_greater(top, settled, unclaimed, zero)
            gradient = plus(gradient, each)
            gradient = if_greater(settled, zero, gradient, scaled(gradient, leak))
            set_row(by_raw, node, gradient)
            summed = plus(summed, gradient)
        set_row(by_context, position, summed)
