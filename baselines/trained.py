"""The players of stored networks: the champions, and run folders."""

from pathlib import Path
from typing import Any

from quintaquark.baselines.agents import require_searchable, with_search
from quintaquark.baselines.checkpoints import (
    KINDS,
    MOST_PLIES,
    WEIGHTS_FOLDER,
    Checkpoint,
    load_checkpoint,
    resolve,
)
from quintaquark.baselines.faults import bad_options
from quintaquark.baselines.player import BatchPlayer
from quintaquark.common.errors import UsageError, require_extra, whole_number

#: How Quinta's champions search unless `nodes` is given. All take about as long for a game.
_CHAMPION_SEARCH: dict[str, dict[str, Any]] = {
    "champion-v0": {"nodes": 6000},
    "champion-v1": {"nodes": 5000},
    "champion-v2": {"nodes": 16_000, "decided_share": 0.08},
}


def champion(name: str, /, game: str, seed: int | None, **options: Any) -> BatchPlayer:
    checkpoint = _load(name, WEIGHTS_FOLDER / name / game, game, **options)
    search = _CHAMPION_SEARCH[name] if options.get("nodes") is None else {"nodes": options["nodes"]}
    return _without_torch(name, checkpoint, seed, search)


def run_player(
    folder: Path, /, game: str, seed: int | None, temperature: float = 0, **options: Any
) -> BatchPlayer:
    checkpoint, nodes = _load(str(folder), folder, game, **options), options.get("nodes")
    config = checkpoint.model_config
    if (nodes and config.searches_in_kernels) or (config.kind and not config.kind.has_policy):
        if temperature:
            raise UsageError(f"{folder} chooses its moves by search: leave temperature out")
        return _without_torch(str(folder), checkpoint, seed, {"nodes": nodes})
    require_extra("train", "a trained player")
    from quintaquark.baselines.agents.modules import NetworkPlayer
    from quintaquark.baselines.networks import load_network

    player = NetworkPlayer(str(folder), config, load_network(checkpoint), seed, temperature)
    player.agent.stored_hash = checkpoint.sha256
    return with_search(player, seed, nodes)


def _load(
    name: str, folder: Path, game: str, /, nodes: Any = None, plies: Any = None, **unknown: Any
) -> Checkpoint:
    """A checkpoint that can search as asked. Its player looks `plies` ahead if they are given."""
    checkpoint = load_checkpoint(folder, game)
    config = checkpoint.model_config
    if unknown:
        suits = {
            "temperature": config.network != "risks" and name not in _CHAMPION_SEARCH,
            "nodes": game == "quinta",
            "plies": config.network == "risks",
        }
        raise bad_options(name, f"it has no {min(unknown)}", filter(suits.get, suits))
    if plies is not None:
        if config.network != "risks":
            raise UsageError("plies is for Quark's risks networks: leave it out")
        update = {"plies": whole_number("plies", plies, 0, MOST_PLIES) or None}
        config = config.model_copy(update=update)
    if nodes is not None:
        if config.network == "risks" and (config.plies or nodes != 0):
            raise UsageError(
                "this player has no tree, and looks ahead by plies: in place of nodes, "
                f"write plies=0 for no look-ahead, or up to plies={MOST_PLIES}"
            )
        require_searchable(game, nodes)
    return checkpoint._replace(model_config=config)


def _without_torch(
    name: str, checkpoint: Checkpoint, seed: int | None, search: dict[str, Any]
) -> BatchPlayer:
    kind = KINDS[checkpoint.model_config.network]
    options = search if kind.search_width else {}
    try:
        player: BatchPlayer = resolve(str(kind.player))(name, checkpoint, seed, **options)
    except UsageError:
        raise
    except (KeyError, ValueError):
        raise checkpoint.misfit() from None
    player.weights_hash = checkpoint.sha256
    return player
