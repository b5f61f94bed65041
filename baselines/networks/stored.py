"""Which kind of stored player a path is. torch is imported only once that is clear."""

import functools
import zipfile
from collections.abc import Callable
from pathlib import Path

from quintaquark.baselines.player import BatchPlayer
from quintaquark.games.errors import UsageError, require_extra

CARD, WEIGHTS = "model.json", "weights.safetensors"


def stored_player_factory(path: Path) -> Callable[..., BatchPlayer]:
    folder = path.parent if path.name in (CARD, WEIGHTS) else path
    if folder.is_dir():
        if not (folder / CARD).is_file():
            raise UsageError(f"{folder} is not a run folder or a checkpoint: it has no {CARD}")
        require_extra("train", "a trained player")
        from quintaquark.baselines.networks.player import NetworkPlayer

        return functools.partial(NetworkPlayer, folder)
    if path.suffix.lower() != ".zip":
        raise UsageError(f"{path} is not a player: give a run folder or a Stable-Baselines3 .zip")
    if not zipfile.is_zipfile(path):
        raise UsageError(f"{path} is damaged (not a whole zip file): save or copy the model again")
    require_extra("train", "a Stable-Baselines3 player")
    from quintaquark.baselines.networks.sb3_player import Sb3Player

    return functools.partial(Sb3Player, path)
