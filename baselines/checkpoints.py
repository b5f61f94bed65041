"""The kinds of network, and a network on disk: `model.json` and `weights.safetensors`.

Reading the two files runs no code. This module imports no torch, so the champions need none.
"""

import hashlib
import pkgutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from quintaquark.baselines.imports import IMPORT_PATH
from quintaquark.common.files import atomic_path, write_text
from quintaquark.common.validation import read_json
from quintaquark.games import Game, UsageError, make_game

FORMAT = 1
MODEL_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"
WEIGHTS_FOLDER = Path(__file__).parent / "weights"
MAX_WIDTH = 1024
#: Kernels are compiled for the width of the kinds that they run, and hold a row in registers.
MAX_KERNEL_WIDTH, MAX_DEPTH = 128, 16
MOST_PLIES = 4
_CURE = "use one of the run's checkpoints/ or a fresh copy"

#: A network's weights, by name.
Tensors = dict[str, NDArray[Any]]


class NetworkKind(NamedTuple):
    """One of our networks. Its classes are named and not imported, since some need torch."""

    game: str
    #: The action encodings that it can play in.
    encodings: tuple[str, ...]
    #: The arguments of its torch class, among "width", "depth", "sight" and "actions".
    options: tuple[str, ...]
    #: Its torch class, as `module:Class` under `quintaquark.baselines`.
    network: str
    #: Likewise its player without torch, called as `player(name, checkpoint, seed)`, and with
    #: `nodes` if it searches.
    player: str | None = None
    #: Its class in `quintaquark.train.policies`, if PPO trains it.
    policy: str | None = None
    widths: range = range(1, MAX_WIDTH + 1)
    has_policy: bool = True
    #: Up to this width, the tree search runs it in kernels and not in torch.
    search_width: int = 0


KINDS = {
    "lines": NetworkKind(
        "quinta",
        ("point",),
        ("width",),
        "quinta.networks.torch_modules:LineNetwork",
        "quinta.tree_player:TreePlayer",
        "QuintaPolicy",
        search_width=48,
    ),
    "graph": NetworkKind(
        "quinta",
        ("point",),
        ("width", "depth"),
        "quinta.networks.torch_modules:GraphNetwork",
        "quinta.tree_player:TreePlayer",
        "QuintaGraphPolicy",
        search_width=MAX_KERNEL_WIDTH,
    ),
    "pieces": NetworkKind(
        "quark",
        ("rotate", "face"),
        ("width", "sight", "actions"),
        "quark.networks.torch_modules:PieceNetwork",
        "quark.piece_player:PiecePlayer",
        "QuarkPolicy",
    ),
    "grid": NetworkKind(
        "quark",
        ("grid",),
        ("width",),
        "quark.networks.torch_modules:GridNetwork",
        policy="QuarkGridPolicy",
    ),
    "risks": NetworkKind(
        "quark",
        ("face",),
        ("width",),
        "quark.networks.torch_modules:RiskNetwork",
        "quark.risk_player:RiskPlayer",
        widths=range(2, MAX_KERNEL_WIDTH + 1),
        has_policy=False,
    ),
}


def resolve(name: str) -> Any:
    """Import a class that `KINDS` names."""
    return pkgutil.resolve_name(f"quintaquark.baselines.{name}")


class ModelConfig(BaseModel):
    """`model.json`: what it takes to rebuild a network and to play with it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    game: str
    #: The side of the board that it was trained on.
    size: int
    encoding: str
    #: A key of `KINDS`, or a user's `module:Class`.
    network: str
    width: int | None = None
    #: The layers of a graph network.
    depth: int | None = Field(default=None, ge=1, le=MAX_DEPTH)
    #: How many steps far a pieces network sees the squares themselves, beside its features.
    sight: int | None = Field(default=None, ge=1, le=6)
    #: How the tree search runs a graph network, if not in floats.
    precision: Literal["int16"] | None = None
    #: The plies of each line that a risk network's player weighs. Without it, it weighs no lines.
    plies: int | None = Field(default=None, ge=1, le=MOST_PLIES)
    #: What its value head gives: the expected result from -1 to 1, or a number whose tanh is that.
    #: Otherwise it is a return, in the units of the training reward.
    values: Literal["outcome", "before_tanh"] | None = None
    #: For a user's class: its keyword arguments, and the environment's that shape its spaces.
    options: dict[str, JsonValue] | None = None
    max_turns: int | None = None
    mask: Literal["observation"] | None = None
    observation: Literal["flat"] | None = None

    @model_validator(mode="after")
    def _fits(self) -> Self:
        name, kind = self.network, self.kind
        if self.precision and (name != "graph" or (self.width or 0) % 2):
            raise ValueError("only a graph network of even width can run in int16")
        if self.sight and name != "pieces":
            raise ValueError("only a pieces network takes a sight")
        if self.plies and name != "risks":
            raise ValueError("only a risks network takes plies")
        if kind is None:
            if not IMPORT_PATH.fullmatch(name):
                raise ValueError(
                    f"network must be {', '.join(KINDS)} or module:Class, not {name!r}"
                )
            if self.width is not None or self.depth is not None:
                raise ValueError(f"the arguments of {name} belong under options")
            self.start().get_encoding(self.encoding)
            return self
        if self.game != kind.game or self.encoding not in kind.encodings:
            raise ValueError(f"a {name} network cannot play {self.game} by {self.encoding}")
        if ("depth" in kind.options) != (self.depth is not None):
            raise ValueError("a graph network needs a depth, and no other kind takes one")
        if self.width not in kind.widths:
            least, most = kind.widths[0], kind.widths[-1]
            raise ValueError(f"a {name} network's width must be from {least} to {most}")
        if self.options or self.mask or self.observation:
            raise ValueError(
                f"a {name} network takes no options, no mask in its observation and no flat one"
            )
        return self

    @property
    def kind(self) -> NetworkKind | None:
        """None for a user's class."""
        return KINDS.get(self.network)

    @property
    def form(self) -> dict[str, Any]:
        """How it is shown a game, as the arguments of `spaces.observe`."""
        return {"with_mask": bool(self.mask), "flat": bool(self.observation)}

    @property
    def searches_in_kernels(self) -> bool:
        return self.kind is not None and (self.width or 0) <= self.kind.search_width

    @property
    def network_options(self) -> dict[str, Any]:
        """The keyword arguments of the torch class."""
        if self.kind is None:
            return self.model_dump()["options"] or {}
        ours = self.model_dump(exclude_none=True) | {"actions": self.encoding}
        return {name: ours[name] for name in self.kind.options if name in ours}

    def start(self) -> Game:
        """A game with the spaces that the network was trained on."""
        options = make_game(self.game).options.keys() & {"size", "max_turns"}
        return make_game(self.game, **self.model_dump(include=options, exclude_none=True))


class Checkpoint(NamedTuple):
    folder: Path
    model_config: ModelConfig
    tensors: Tensors
    sha256: str

    def misfit(self) -> UsageError:
        return _damaged(self.folder / WEIGHTS_FILE, f"its tensors do not fit {MODEL_FILE}")


def run_folder_of(folder: Path) -> Path:
    """The run that a checkpoint lies in. Any other folder is its own."""
    folder = folder.resolve()
    in_run = folder.parent.name == "checkpoints" and folder.name.isdigit()
    return folder.parents[1] if in_run else folder


def _is_from_alphazero(folder: Path) -> bool:
    """For a `model.json` without `values`: the config of such a run has a `zero` table."""
    try:
        return "zero" in tomllib.loads(
            (run_folder_of(folder) / "config.toml").read_text("utf-8-sig")
        )
    except (OSError, ValueError):
        return False


def save_checkpoint(folder: Path, model_config: ModelConfig, tensors: Tensors) -> None:
    # A run's model.json never changes, so the pair is whole whichever write is interrupted.
    save_tensors(folder / WEIGHTS_FILE, tensors)
    write_text(
        folder / MODEL_FILE, model_config.model_dump_json(indent=2, exclude_none=True) + "\n"
    )


def load_checkpoint(folder: Path, game: str) -> Checkpoint:
    model_config = read_json(folder / MODEL_FILE, ModelConfig, FORMAT, _CURE)
    if model_config.game != game:
        raise UsageError(f"{folder} was trained for {model_config.game}, not for {game}")
    if model_config.values is None and _is_from_alphazero(folder):
        model_config = model_config.model_copy(update={"values": "before_tanh"})
    tensors, metadata = load_tensors(folder / WEIGHTS_FILE)
    # A user's class may keep counters in its buffers, and infinities in a mask.
    ours = model_config.kind is not None
    if ours and not all(tensor.dtype.kind == "f" for tensor in tensors.values()):
        raise _damaged(folder / WEIGHTS_FILE, "some weights are not floating-point numbers")
    if any((~np.isfinite(one) if ours else np.isnan(one)).any() for one in tensors.values()):
        raise _damaged(folder / WEIGHTS_FILE, "some weights are not finite")
    return Checkpoint(folder, model_config, tensors, metadata["sha256"])


def hash_tensors(tensors: Mapping[str, NDArray[Any]]) -> str:
    """The `weights_hash` of results: equal for equal weights, wherever they are kept."""
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def save_tensors(path: Path, tensors: Tensors, **metadata: str) -> None:
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    content = safetensors.numpy.save(tensors, {**metadata, "sha256": hash_tensors(tensors)})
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
    digest = hash_tensors(tensors)
    if metadata.setdefault("sha256", digest) != digest:
        raise _damaged(path, "its checksum is wrong")
    return tensors, metadata


def _damaged(path: Path, reason: str) -> UsageError:
    return UsageError(f"{path} is damaged ({reason}): {_CURE}")
