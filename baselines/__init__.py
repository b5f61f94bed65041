"""Everything that plays."""

from quintaquark.baselines.player import Assessment, Player
from quintaquark.baselines.specs import as_player, load_player

__all__ = ["Assessment", "Player", "as_player", "load_player"]
