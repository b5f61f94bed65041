"""Which kind of stored player a path is. torch is imported only once it is clearly needed."""

import functools
import zipfile
from collections.abc import Callable
from pathlib import Path

from quintaquark.baselines.networks.checkpoint import CARD, WEIGHTS, load_checkpoint
from quintaquark.baselines.player import BatchPlayer
from quintaquark.games.errors import UsageError, require_extra


def stored_player_factory(path: Path) -> Callable[..., BatchPlayer]:
    folder = path.parent if path.name in (CARD, WEIGHTS) else path
    if folder.is_dir():
        if not (folder / CARD).is_file():
            raise UsageError(f"{folder} is not a run folder or a checkpoint: it has no {CARD}")
        return functools.partial(_trained_player, folder)
    if path.suffix.lower() != ".zip":
        raise UsageError(f"{path} is not a player: give a run folder or a Stable-Baselines3 .zip")
    if not zipfile.is_zipfile(path):
        raise UsageError(f"{path} is damaged (not a whole zip file): save or copy the model again")
    require_extra("train", "a Stable-Baselines3 player")
    from quintaquark.baselines.networks.sb3_player import Sb3Player

    return functools.partial(Sb3Player, path)


def _trained_player(
    folder: Path, game: str, seed: int | None, temperature: float = 0, nodes: int = 0
) -> BatchPlayer:
    checkpoint = load_checkpoint(folder, game)
    player: BatchPlayer
    if nodes and (game != "quinta" or temperature):
        raise UsageError("nodes is for Quinta's agents, and does not go with temperature")
    if checkpoint.card.network == "risks" and temperature:
        raise UsageError(f"{folder} rates positions and has no policy: leave temperature out")
    if nodes or checkpoint.card.network == "risks":
        from quintaquark.baselines.champion.shipped import torchless_player

        player = torchless_player(str(folder), checkpoint, seed, nodes)
    else:
        require_extra("train", "a trained player")
        from quintaquark.baselines.networks.player import NetworkPlayer, load_network

        network = load_network(checkpoint)
        player = NetworkPlayer(str(folder), checkpoint.card, network, seed, temperature)
    player.weights_hash, player.size = checkpoint.sha256, checkpoint.card.size
    return player
