"""Workers on this machine or on many. Nothing else knows Ray, and this imports it only for use."""

from quintaquark.arena.cluster.connection import connected
from quintaquark.arena.cluster.dispatch import Call, Cluster, Shared, pack

__all__ = ["Call", "Cluster", "Shared", "connected", "pack"]
