"""The champions that come with the package."""

from pathlib import Path

from quintaquark.baselines.networks.checkpoint import load_checkpoint
from quintaquark.baselines.player import BatchPlayer
from quintaquark.games import UsageError
from quintaquark.games.errors import whole_number

FOLDER = Path(__file__).with_name("v0")
#: About 50 ms for a move that uses them all.
DEFAULT_NODES = 6000


def champion(game: str, seed: int | None, nodes: int | None) -> BatchPlayer:
    checkpoint = load_checkpoint(FOLDER / game, game)
    player: BatchPlayer
    if game == "quinta":
        from quintaquark.baselines.champion.quinta import TreePlayer

        player = TreePlayer(
            "champion-v0", checkpoint, seed, DEFAULT_NODES if nodes is None else nodes
        )
    elif nodes is not None and whole_number("nodes", nodes, 0):
        raise UsageError("Quark's champion is a bare policy: leave nodes out, or set it to 0")
    else:
        from quintaquark.baselines.champion.quark import PiecePlayer

        player = PiecePlayer("champion-v0", checkpoint, seed, 0)
    player.weights_hash = checkpoint.sha256
    return player
