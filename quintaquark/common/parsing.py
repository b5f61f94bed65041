"""JSON and TOML whose values are safe to print and compute with. Other text raises ValueError."""

import json
import tomllib
from collections.abc import Callable
from typing import Any

MAX_DEPTH = 50
#: Any such number converts to a float, and to text.
MAX_BITS = 1000
#: tomllib's time and memory grow with the square of a dotted key's length.
MAX_TOML, MAX_DOTS = 100_000, 500
_TOO_DEEP, _TOO_LARGE = "it is nested too deeply", "a number is too large"


def parse_json(text: str) -> Any:
    return _parsed(json.loads, text)


def parse_toml(text: str) -> dict[str, Any]:
    if len(text) > MAX_TOML:
        raise ValueError(f"it is longer than {MAX_TOML:,} characters")
    for number, line in enumerate(text.split("\n"), 1):
        if line.count(".") > MAX_DOTS:
            raise ValueError(f"line {number} has more than {MAX_DOTS} dots")
    return dict(_parsed(tomllib.loads, text))


def _parsed(loads: Callable[[str], Any], text: str) -> Any:
    try:
        value = loads(text)
    except (json.JSONDecodeError, tomllib.TOMLDecodeError):
        raise
    except ValueError:  # Python's own limit on digits
        raise ValueError(_TOO_LARGE) from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    _require_modest(value, 0)
    return value


def _require_modest(value: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, int) and value.bit_length() > MAX_BITS:
        raise ValueError(_TOO_LARGE)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _require_modest(item, depth + 1)
