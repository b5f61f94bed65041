"""Either of Quinta's networks, as the tree search sees it: a record of weights and `evaluate`."""

from typing import Any

from numba.extending import overload

from quintaquark.baselines.checkpoints import ModelConfig, Tensors
from quintaquark.baselines.layers import Activations, Weights, aligned_record
from quintaquark.baselines.quinta.networks import graph, lines
from quintaquark.baselines.quinta.networks.patterns import LineBoard
from quintaquark.common.jit.structs import Structs
from quintaquark.games.quinta.rules import QuintaState


def bake(model_config: ModelConfig, tensors: Tensors) -> Structs[Weights]:
    """An array of one record."""
    of_its_kind: Any = graph.bake if model_config.network == "graph" else lines.bake
    return of_its_kind(tensors, **model_config.network_options)  # type: ignore[no-any-return]


def _is_graph(network: Any) -> bool:
    return "gates" in network.fields


def activations_for(network: Structs[Weights]) -> Structs[Activations]:
    if _is_graph(network.dtype):
        return aligned_record(graph.activations(network["gates"].shape[-1]))
    return aligned_record(lines.ACTIVATIONS)


def evaluate(
    network: Weights, state: QuintaState, board: LineBoard, points: int, work: Activations
) -> float:
    """Rate the `points` that `list_points` found, into `work.logits`, and return the raw value.

    The logits lack their common bias, which no choice among them depends on.
    """
    raise NotImplementedError("only kernels can call this")


@overload(evaluate, jit_options={"_nrt": False})  # type: ignore[untyped-decorator]
def _by_kind(network: Any, state: Any, board: Any, points: Any, work: Any) -> Any:
    of_its_kind = graph.evaluate if _is_graph(network) else lines.evaluate

    def call(network: Any, state: Any, board: Any, points: Any, work: Any) -> float:
        return of_its_kind(network, state, board, points, work)

    return call
