"""The error for a user's mistake, and checks of arguments that raise it."""

import importlib.util
import numbers
from collections.abc import Collection
from typing import Any

_KEPT_AT_EACH_END = 500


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


#: The others are named after their module.
_MODULE_OF_EXTRA = {"train": "sb3_contrib"}


def require_extra(extra: str, purpose: str) -> None:
    if importlib.util.find_spec(_MODULE_OF_EXTRA.get(extra, extra)) is None:
        raise MissingExtraError(
            f'{purpose} needs the {extra} extra: run pip install ".[{extra}]" '
            "in your clone of quintaquark"
        )


def require_format(origin: object, stated: object, newest: int) -> None:
    if isinstance(stated, int) and stated > newest:
        raise UsageError(
            f"{origin} has format {stated}, but this release reads up to format {newest}: "
            "upgrade quintaquark"
        )


def one_of(name: str, value: object, choices: Collection[Any]) -> None:
    if not any(value == choice for choice in choices):
        raise UsageError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    bounds = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise UsageError(f"{name} must be a whole number {bounds}, not {value!r}")
