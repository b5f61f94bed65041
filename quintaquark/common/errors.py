"""The error for a user's mistake, and checks of arguments that raise it."""

import importlib.util
import numbers
import re
from collections.abc import Collection
from typing import Any

_KEPT_AT_EACH_END = 500
#: The module that shows an extra to be installed, where it is not the extra's own name.
_MODULE_OF_EXTRA = {"train": "sb3_contrib"}
#: What torch says in a RuntimeError, on each kind of device.
_TORCH_OUT_OF_MEMORY = re.compile(
    r"(CUDA|CUDA error:|HIP|MPS backend|XPU) out of memory|DefaultCPUAllocator|bad_alloc"
)


class UsageError(ValueError):
    """Bad input. The message is one line that names the cause and the cure."""

    def __str__(self) -> str:
        # Messages quote the input, which may be any length. Cause and cure stand at the ends.
        line = " ".join(super().__str__().splitlines())
        if len(line) > 2 * _KEPT_AT_EACH_END:
            return f"{line[:_KEPT_AT_EACH_END]} ... {line[-_KEPT_AT_EACH_END:]}"
        return line


class MissingExtraError(UsageError, ImportError):
    """An optional dependency is not installed."""


class FileInUseError(UsageError):
    """A file could not be replaced, and its new contents were kept beside it."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether Python, NumPy or torch ran out of memory."""
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and bool(_TORCH_OUT_OF_MEMORY.search(str(error)))
    )


def require_extra(extra: str, purpose: str) -> None:
    """Refuse `purpose`, with the command to run, unless the optional `extra` is installed."""
    if importlib.util.find_spec(_MODULE_OF_EXTRA.get(extra, extra)) is None:
        raise MissingExtraError(
            f'{purpose} needs the {extra} extra: run pip install ".[{extra}]" '
            "in your clone of quintaquark"
        )


def require_format(origin: object, stated: object, newest: int) -> None:
    """Refuse the file `origin` if the format that it states is newer than we can read."""
    if isinstance(stated, int) and stated > newest:
        raise UsageError(
            f"{origin} has format {stated}, but this release reads up to format {newest}: "
            "upgrade quintaquark"
        )


def one_of(name: str, value: object, choices: Collection[Any]) -> None:
    """Refuse the argument `name` unless its value is among `choices`."""
    if not any(value == choice for choice in choices):
        raise UsageError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """The argument `name` as an int from `low` to `high`, both included, or a refusal."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    bounds = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise UsageError(f"{name} must be a whole number {bounds}, not {value!r}")
