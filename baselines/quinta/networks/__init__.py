"""Any of Quinta's networks, as the tree search sees it: a record of weights and `evaluate`."""

from typing import Any

from numba.extending import overload

from quintaquark.baselines.checkpoints import ModelConfig, Tensors
from quintaquark.baselines.layers import Activations, Weights, aligned_record
from quintaquark.baselines.quinta.networks import graph, graph_int16, lines
from quintaquark.baselines.quinta.networks.patterns import LineBoard
from quintaquark.common.jit.structs import Structs
from quintaquark.games.quinta.rules import QuintaState


def bake(model_config: ModelConfig, tensors: Tensors) -> Structs[Weights]:
    """An array of one record."""
    kernels: Any = graph if model_config.network == "graph" else lines
    if model_config.precision == "int16":
        kernels = graph_int16
    return kernels.bake(tensors, **model_config.network_options)  # type: ignore[no-any-return]


def _kernels_for(network: Any) -> Any:
    """The module that runs a record of weights, which is told from its fields."""
    return (
        graph_int16 if "bits" in network.fields else graph if "gates" in network.fields else lines
    )


def activations_for(network: Structs[Weights]) -> Structs[Activations]:
    if (kernels := _kernels_for(network.dtype)) is lines:
        return aligned_record(lines.ACTIVATIONS)
    return aligned_record(kernels.activations(network["gates"].shape[-1]))


def evaluate(
    network: Weights, state: QuintaState, board: LineBoard, points: int, work: Activations
) -> float:
    """Rate the `points` that `list_points` found, into `work.logits`, and return the raw value.

    The logits lack their common bias, which no choice among them depends on.
    """
    raise NotImplementedError("only kernels can call this")


@overload(evaluate, jit_options={"_nrt": False})  # type: ignore[untyped-decorator]
def _by_kind(network: Any, state: Any, board: Any, points: Any, work: Any) -> Any:
    of_its_kind = _kernels_for(network).evaluate

    def call(network: Any, state: Any, board: Any, points: Any, work: Any) -> float:
        return of_its_kind(network, state, board, points, work)  # type: ignore[no-any-return]

    return call
