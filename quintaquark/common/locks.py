"""Moved to `files`."""

from quintaquark.common.files import LOCK, fresh_name, lock_folder

__all__ = ["LOCK", "fresh_name", "lock_folder"]
