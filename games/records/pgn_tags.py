"""The tag pairs of Pente PGN, and what they say about a game."""

import re

from quintaquark.games import Quinta, UsageError
from quintaquark.games.records.record import UNKNOWN_PLAYERS, Record, parse_result

Tags = dict[str, str]

_NAME = r'\s*\[([^"\[\]]+)'
_TAG = re.compile(_NAME + r'"((?:\\.|[^\\"])*+)"\s*\]')
#: As typed with a word processor's quotes, or with no escapes.
_LOOSE_TAG = re.compile(r'\s*\[([^"“\[\]]+)["“](.*?)["”]\s*\]')
_ESCAPE = re.compile(r'\\(["\\])|\\u(00[0189][0-9a-f]|007f|202[89])')
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")

_NAMES_OF_PENTE = ("pente", "speed pente", "speed-pente", "quinta", "", "?")
_PLAYER_TAGS = (("Player 1 Name", "White"), ("Player 2 Name", "Black"))
_FORFEIT = "illegal move"


def match_tag(line: str, start: int = 0) -> tuple[str, str, int] | None:
    """The name and value of the tag at `start`, and where it ends."""
    match = _TAG.match(line, start) or _LOOSE_TAG.match(line, start)
    if not match or match[1].isspace():
        return None
    value = _ESCAPE.sub(lambda escape: escape[1] or chr(int(escape[2], 16)), match[2])
    return match[1].strip(), value, match.end()


def format_tag(name: str, value: str) -> str:
    name = re.sub(r'["“\[\]]', "_", _UNWRITABLE.sub("_", name)).strip() or "_"
    value = value.replace("\\", "\\\\").replace('"', '\\"')
    value = _UNWRITABLE.sub(lambda control: f"\\u{ord(control[0]):04x}", value)
    return f'[{name} "{value}"]'


def _key(tags: Tags, name: str) -> str:
    """The spelling that `tags` has for `name`."""
    return (
        name if name in tags else next((key for key in tags if key.lower() == name.lower()), name)
    )


def value_of(tags: Tags, name: str, default: str = "") -> str:
    return tags.get(_key(tags, name), default)


def require_pente(name: str, value: str) -> None:
    if name.lower() in ("game", "variant") and value.strip().lower() not in (
        *_NAMES_OF_PENTE,
        "standard",
    ):
        raise UsageError(f"{value[:40]!r} is another variant: only Pente has Quinta's rules")


def players_of(tags: Tags) -> tuple[str, str]:
    first, second = (
        value_of(tags, name, value_of(tags, colour, unknown))
        for (name, colour), unknown in zip(_PLAYER_TAGS, UNKNOWN_PLAYERS, strict=True)
    )
    return first, second


def start_of(tags: Tags) -> Quinta:
    size = re.fullmatch(r"(\d{1,3})(?:\s*[x×]\s*\1)?", value_of(tags, "Size", "19").strip())
    if not size:
        raise UsageError("the Size tag must be a number such as 19")
    return Quinta(int(size[1]), tournament_rule=value_of(tags, "TournamentRule") == "Y")


def opening_plies_of(tags: Tags) -> int:
    plies = value_of(tags, "OpeningPlies")
    return int(plies) if re.fullmatch("[0-9]{1,3}", plies) else 0


def is_forfeit(tags: Tags) -> bool:
    return value_of(tags, "Termination") == _FORFEIT


def tags_of(record: Record) -> Tags:
    """The record's own tags, and those that it takes to read the rest of it back."""
    tags = dict(record.tags)
    if _key(tags, "Game") not in tags:
        tags = {"Game": "Pente"} | tags
    implied, actual = start_of(tags).options, Quinta(**record.options).options
    declared = value_of(tags, "Result", record.result)
    needed = {
        "Player 1 Name": (players_of(tags)[0] != record.players[0], record.players[0]),
        "Player 2 Name": (players_of(tags)[1] != record.players[1], record.players[1]),
        "Size": (implied["size"] != actual["size"], str(actual["size"])),
        "TournamentRule": (
            implied["tournament_rule"] != actual["tournament_rule"],
            "NY"[actual["tournament_rule"]],
        ),
        "OpeningPlies": (opening_plies_of(tags) != record.opening_plies, str(record.opening_plies)),
        "Termination": (record.ending == "illegal", _FORFEIT),
        "Result": (
            _key(tags, "Result") not in tags
            or parse_result(declared) not in (None, "*", record.result),
            record.result,
        ),
    }
    return tags | {_key(tags, name): value for name, (wanted, value) in needed.items() if wanted}
