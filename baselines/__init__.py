"""Everything that plays."""

from quintaquark.baselines.agents import as_player
from quintaquark.baselines.player import Assessment, Player
from quintaquark.baselines.registry import load_player

__all__ = ["Assessment", "Player", "as_player", "load_player"]
