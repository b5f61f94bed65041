"""A network on disk: `model.json` and `weights.safetensors`. Loading one runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal, Self

import safetensors.torch
import torch
from pydantic import BaseModel, ConfigDict, Field, model_validator

from quintaquark.baselines.networks.base import Network
from quintaquark.baselines.networks.grid import GridNetwork
from quintaquark.baselines.networks.lines import LineNetwork
from quintaquark.baselines.networks.pieces import PieceNetwork
from quintaquark.baselines.networks.stored import CARD, WEIGHTS
from quintaquark.games import UsageError
from quintaquark.games.files import atomic_path, read_text, write_text
from quintaquark.games.validation import validated

FORMAT = 1
NETWORKS: dict[str, type[Network]] = {
    "lines": LineNetwork,
    "pieces": PieceNetwork,
    "grid": GridNetwork,
}
NetworkKind = Literal["lines", "pieces", "grid"]
MAX_WIDTH = 1024


class Card(BaseModel):
    """What it takes to rebuild a network and to play with it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    game: str
    #: The side of the board that it was trained on.
    size: int
    encoding: str
    network: NetworkKind
    width: int = Field(ge=1, le=MAX_WIDTH)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        network = NETWORKS[self.network]
        if self.game != network.game or self.encoding not in network.encodings:
            raise ValueError(f"a {self.network} network cannot play {self.game} by {self.encoding}")
        return self

    @property
    def network_options(self) -> dict[str, Any]:
        choice = len(NETWORKS[self.network].encodings) > 1
        return {"width": self.width, **({"actions": self.encoding} if choice else {})}


def save_checkpoint(folder: Path, card: Card, network: Network) -> None:
    # A run's card never changes, so the pair is whole whichever write is interrupted.
    write_text(folder / CARD, card.model_dump_json(indent=2) + "\n")
    save_tensors(folder / WEIGHTS, network.state_dict())


def save_tensors(path: Path, tensors: dict[str, torch.Tensor], **metadata: str) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_path(path) as scratch:
        scratch.write_bytes(
            safetensors.torch.save(tensors, {**metadata, "sha256": _digest(tensors)})
        )


def load_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    try:
        with safetensors.safe_open(path, "pt") as file:  # type: ignore[no-untyped-call]
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
            metadata = file.metadata() or {}
    except FileNotFoundError:
        raise UsageError(f"{path} is missing: copy the whole run folder") from None
    except (OSError, safetensors.SafetensorError) as error:
        raise _damaged(path, str(error)) from None
    digest = _digest(tensors)
    if metadata.setdefault("sha256", digest) != digest:
        raise _damaged(path, "its checksum is wrong")
    return tensors, metadata


def load_checkpoint(folder: Path) -> tuple[Card, Network, str]:
    """The card, the network, and the SHA-256 of its tensors."""
    try:
        fields = json.loads(read_text(folder / CARD))
    except (json.JSONDecodeError, RecursionError) as error:
        raise _damaged(folder / CARD, str(error)) from None
    card = validated(Card, fields, str(folder / CARD), FORMAT)
    tensors, metadata = load_tensors(folder / WEIGHTS)
    with torch.random.fork_rng(devices=[]):  # loading an opponent must not disturb a seeded run
        network = NETWORKS[card.network](**card.network_options)
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    if shapes != {name: tensor.shape for name, tensor in tensors.items()}:
        raise _damaged(folder / WEIGHTS, f"its tensors do not fit {CARD}")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise _damaged(folder / WEIGHTS, "some weights are not finite")
    network.load_state_dict(tensors)
    return card, network.eval(), metadata["sha256"]


def _digest(tensors: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()


def _damaged(path: Path, reason: str) -> UsageError:
    return UsageError(
        f"{path} is damaged ({reason}): use one of the run's checkpoints/ or a fresh copy"
    )
