"""Pente PGN: what its tags say about a game, and writing it. `pgn_reader.py` reads it."""

import re
import textwrap

from quintaquark.games import Quinta, UsageError
from quintaquark.games.records.record import UNFINISHED, UNKNOWN_PLAYERS, Record, parse_result

Tags = dict[str, str]

_NAME = r'\s*\[([^"\[\]]+)'
_TAG = re.compile(_NAME + r'"((?:\\.|[^\\"])*+)"\s*\]')
#: As typed with a word processor's quotes, or with no escapes.
_LOOSE_TAG = re.compile(r'\s*\[([^"“\[\]]+)["“](.*?)["”]\s*\]')
_ESCAPE = re.compile(r'\\(["\\])|\\u(00[0189][0-9a-f]|007f|202[89])')
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")

_NAMES_OF_PENTE = ("pente", "speed pente", "speed-pente", "quinta", "standard", "", "?")
_PLAYER_TAGS = (("Player 1 Name", "White"), ("Player 2 Name", "Black"))
_FORFEIT = "illegal move"
_WIDTH = 80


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
    alike = (key for key in tags if key.lower() == name.lower())
    return name if name in tags else next(alike, name)


def value_of(tags: Tags, name: str, default: str = "") -> str:
    return tags.get(_key(tags, name), default)


def require_pente(tags: Tags) -> None:
    """`GameType` names the game if `Game` does not. Beside `Game` it may hold anything."""
    game, kind = value_of(tags, "Game"), value_of(tags, "GameType")
    if game and "pente" not in kind.lower():
        kind = ""
    for name in (game, value_of(tags, "Variant"), kind):
        if name.strip().lower() not in _NAMES_OF_PENTE:
            raise UsageError(f"{name[:40]!r} is another variant: only Pente has Quinta's rules")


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
    # Pente.org plays its rated games under the tournament rule.
    rule = value_of(tags, "TournamentRule") or value_of(tags, "Rated")
    return Quinta(int(size[1]), tournament_rule=rule.strip().upper() in ("Y", "YES", "TRUE", "1"))


def opening_plies_of(tags: Tags) -> int:
    plies = value_of(tags, "OpeningPlies")
    return int(plies) if re.fullmatch("[0-9]{1,3}", plies) else 0


def is_forfeit(tags: Tags) -> bool:
    return value_of(tags, "Termination") == _FORFEIT


def tags_of(record: Record) -> Tags:
    """The record's own tags, and those that it takes to read the rest of it back."""
    tags = dict(record.tags)
    require_pente(tags)  # or the file could not be read back
    if _key(tags, "Game") not in tags:
        tags = {"Game": "Pente"} | tags
    implied = _as_tags(players_of(tags), start_of(tags), opening_plies_of(tags))
    actual = _as_tags(record.players, Quinta(**record.options), record.opening_plies)
    needed = {name: value for name, value in actual.items() if value != implied[name]}
    if record.players != players_of(tags):  # rating tools know the players by their colours
        needed |= {colour: actual[name] for name, colour in _PLAYER_TAGS}
    if record.ending == "illegal":
        needed["Termination"] = _FORFEIT
    declared = value_of(tags, "Result")
    if not declared or parse_result(declared) not in (None, UNFINISHED, record.result):
        needed["Result"] = record.result
    return tags | {_key(tags, name): value for name, value in needed.items()}


def _as_tags(players: tuple[str, str], start: Quinta, opening_plies: int) -> Tags:
    return {
        "Player 1 Name": players[0],
        "Player 2 Name": players[1],
        "Size": str(start.size),
        "TournamentRule": "Y" if start.tournament_rule else "N",
        "OpeningPlies": str(opening_plies),
    }


def format_record(record: Record) -> str:
    """A game as Pente.org writes it, with tags and comments for what that has no place for."""
    if record.game != "quinta":
        raise UsageError(f"PGN holds Quinta alone: write games of {record.game} to a .jsonl file")
    header = [format_tag(name, value) for name, value in tags_of(record).items()]
    words = []
    for ply, move in enumerate(record.moves):
        words.append(move if ply % 2 else f"{ply // 2 + 1}. {move}")
        if record.tactics and (tactic := record.tactics[ply]):
            words.append("{[%tactic " + re.sub(r"[^\w -]", "_", tactic) + "]}")
    # `textwrap` breaks only at plain spaces, so those within a word are hidden from it.
    text = " ".join(word.replace(" ", "\0") for word in [*words, record.result])
    lines = textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)
    return "\n".join([*header, "", lines.replace("\0", " "), "", ""])
