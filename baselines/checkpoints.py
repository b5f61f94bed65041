"""A network on disk: `model.json` and `weights.safetensors`. Reading one runs no code."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field, model_validator

from quintaquark.common.files import atomic_path, read_text, write_text
from quintaquark.common.parsing import parse_json
from quintaquark.common.validation import validated
from quintaquark.games import UsageError

FORMAT = 1
MODEL_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"
PolicyKind = Literal["lines", "pieces", "grid"]
NetworkKind = Literal[PolicyKind, "graph", "risks"]
MAX_WIDTH = 1024
#: Kernels are compiled for the width of the kinds that they run, and hold a row in registers.
MAX_KERNEL_WIDTH, MAX_DEPTH = 128, 16
#: Each kind's game, and the encodings that it can play in.
_PLAYS = {
    "lines": ("quinta", ("point",)),
    "graph": ("quinta", ("point",)),
    "risks": ("quark", ("face",)),
    "pieces": ("quark", ("rotate", "face")),
    "grid": ("quark", ("grid",)),
}

Tensors = dict[str, Any]


class ModelConfig(BaseModel):
    """What it takes to rebuild a network and to play with it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    game: str
    #: The side of the board that it was trained on.
    size: int
    encoding: str
    network: NetworkKind
    width: int = Field(ge=1, le=MAX_WIDTH)
    #: The layers of a graph network.
    depth: int | None = Field(default=None, ge=1, le=MAX_DEPTH)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        game, encodings = _PLAYS[self.network]
        if self.game != game or self.encoding not in encodings:
            raise ValueError(f"a {self.network} network cannot play {self.game} by {self.encoding}")
        if (self.network == "graph") != (self.depth is not None):
            raise ValueError("a graph network needs a depth, and no other kind takes one")
        least = {"graph": 1, "risks": 2}.get(self.network)
        if least and not least <= self.width <= MAX_KERNEL_WIDTH:
            raise ValueError(
                f"a {self.network} network's width must be from {least} to {MAX_KERNEL_WIDTH}"
            )
        return self

    @property
    def network_options(self) -> dict[str, Any]:
        options = self.model_dump(include={"width", "depth"}, exclude_none=True)
        return options | ({"actions": self.encoding} if len(_PLAYS[self.network][1]) > 1 else {})


class Checkpoint(NamedTuple):
    folder: Path
    model_config: ModelConfig
    tensors: Tensors
    sha256: str

    def misfit(self) -> UsageError:
        return _damaged(self.folder / WEIGHTS_FILE, f"its tensors do not fit {MODEL_FILE}")


def save_checkpoint(folder: Path, model_config: ModelConfig, tensors: Tensors) -> None:
    # A run's card never changes, so the pair is whole whichever write is interrupted.
    save_tensors(folder / WEIGHTS_FILE, tensors)
    write_text(
        folder / MODEL_FILE, model_config.model_dump_json(indent=2, exclude_none=True) + "\n"
    )


def load_checkpoint(folder: Path, game: str) -> Checkpoint:
    text = read_text(folder / MODEL_FILE)
    try:
        fields = parse_json(text)
    except ValueError as error:
        raise _damaged(folder / MODEL_FILE, str(error)) from None
    model_config = validated(ModelConfig, fields, str(folder / MODEL_FILE), FORMAT)
    if model_config.game != game:
        raise UsageError(f"{folder} was trained for {model_config.game}, not for {game}")
    tensors, metadata = load_tensors(folder / WEIGHTS_FILE)
    if not all(tensor.dtype.kind == "f" for tensor in tensors.values()):
        raise _damaged(folder / WEIGHTS_FILE, "some weights are not floating-point numbers")
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise _damaged(folder / WEIGHTS_FILE, "some weights are not finite")
    return Checkpoint(folder, model_config, tensors, metadata["sha256"])


def save_tensors(path: Path, tensors: Tensors, **metadata: str) -> None:
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    content = safetensors.numpy.save(tensors, {**metadata, "sha256": _digest(tensors)})
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def load_tensors(path: Path) -> tuple[Tensors, dict[str, str]]:
    try:
        with safetensors.safe_open(path, "np") as file:
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
            metadata = file.metadata() or {}
    except FileNotFoundError:
        raise UsageError(f"{path} is missing: copy the whole run folder") from None
    # The first three are NumPy's, on a type or a shape that it lacks.
    except (AttributeError, TypeError, ValueError, OSError, safetensors.SafetensorError) as error:
        raise _damaged(path, str(error)) from None
    digest = _digest(tensors)
    if metadata.setdefault("sha256", digest) != digest:
        raise _damaged(path, "its checksum is wrong")
    return tensors, metadata


def _digest(tensors: Mapping[str, Any]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def _damaged(path: Path, reason: str) -> UsageError:
    return UsageError(
        f"{path} is damaged ({reason}): use one of the run's checkpoints/ or a fresh copy"
    )
