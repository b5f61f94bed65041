"""Either of Quinta's networks, as the tree search sees it: a record of weights and `evaluate`."""

from typing import Any

from numba.extending import overload

from quintaquark.baselines.checkpoints import ModelConfig, Tensors
from quintaquark.baselines.layers import aligned_record
from quintaquark.baselines.quinta.networks import graph, lines
from quintaquark.games.rules import State


def bake(model_config: ModelConfig, tensors: Tensors) -> State:
    """An array of one record."""
    if model_config.network == "lines":
        return lines.bake(tensors)
    return graph.bake(tensors, **model_config.network_options)


def _is_graph(network: Any) -> bool:
    return "gates" in network.fields


def activations_for(network: State) -> State:
    if _is_graph(network.dtype):
        return aligned_record(graph.activations(network["gates"].shape[-1]))
    return aligned_record(lines.ACTIVATIONS)


def evaluate(network: State, state: State, board: State, points: int, work: State) -> float:
    """Rate the `points` that `list_points` found, into `work.logits`, and return the raw value.

    The logits lack their common bias, which no choice among them depends on.
    """
    raise NotImplementedError("only kernels can call this")


@overload(evaluate, jit_options={"_nrt": False})  # type: ignore[untyped-decorator]
def _by_kind(network: State, state: State, board: State, points: int, work: State) -> Any:
    of_its_kind = graph.evaluate if _is_graph(network) else lines.evaluate

    def call(network: State, state: State, board: State, points: int, work: State) -> float:
        return of_its_kind(network, state, board, points, work)

    return call
