"""Workers on this machine or on many. Nothing else knows Ray, and this imports it only for use."""

from quintaquark.distributed.connection import connected
from quintaquark.distributed.dispatch import Call, Cluster, Shared, pack

__all__ = ["Call", "Cluster", "Shared", "connected", "pack"]
