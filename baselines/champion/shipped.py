"""The champions that come with the package, and any stored network that plays as they do."""

from pathlib import Path

from quintaquark.baselines.networks.checkpoint import Checkpoint, load_checkpoint
from quintaquark.baselines.player import BatchPlayer
from quintaquark.games import UsageError
from quintaquark.games.errors import whole_number

FOLDER = Path(__file__).parent
#: Quinta's. About 50 ms for a move that uses them all.
DEFAULT_NODES = {"v0": 6000, "v1": 5000}


def champion(version: str, game: str, seed: int | None, nodes: int | None) -> BatchPlayer:
    if nodes is None:
        nodes = DEFAULT_NODES[version] if game == "quinta" else 0
    elif game == "quark" and whole_number("nodes", nodes, 0):
        raise UsageError("Quark's champion is a bare policy: leave nodes out, or set it to 0")
    checkpoint = load_checkpoint(FOLDER / version / game, game)
    player = torchless_player(f"champion-{version}", checkpoint, seed, nodes)
    player.weights_hash = checkpoint.sha256
    return player


def torchless_player(
    name: str, checkpoint: Checkpoint, seed: int | None, nodes: int
) -> BatchPlayer:
    # Each kind's tables take a moment to build, so only the one in use is imported.
    try:
        if checkpoint.card.game == "quinta":
            from quintaquark.baselines.champion.tree_player import TreePlayer

            return TreePlayer(name, checkpoint, seed, nodes)
        if checkpoint.card.network == "risks":
            from quintaquark.baselines.champion.risk_player import RiskPlayer

            return RiskPlayer(name, checkpoint.card, checkpoint.tensors, seed)
    except UsageError:
        raise
    except (KeyError, ValueError):
        raise checkpoint.misfit() from None
    from quintaquark.baselines.champion.piece_player import PiecePlayer

    return PiecePlayer(name, checkpoint, seed, 0)
