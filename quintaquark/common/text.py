"""Moved to `files`."""

from quintaquark.common.files import encodable, printable

__all__ = ["encodable", "printable"]
