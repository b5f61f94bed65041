"""Everything that plays."""

from quintaquark.baselines.player import Assessment, Player
from quintaquark.baselines.registry import load_player

__all__ = ["Assessment", "Player", "load_player"]
