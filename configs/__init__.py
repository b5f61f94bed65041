"""Training recipes, Quark layouts and books of Quinta openings that ship with the package."""

from pathlib import Path

__all__: list[str] = []

_FOLDER = Path(__file__).parent
RECIPES = {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}
#: What some recipes set otherwise for a user's class.
OWN_NETWORK = _FOLDER / "overrides" / "own-network.toml"
LAYOUTS = {path.stem: path for path in sorted(_FOLDER.glob("layouts/*.txt"))}
#: A folder for each edition of a book, such as "even-v0".
BOOKS = {path.name: path for path in sorted(_FOLDER.glob("openings/*-v*"))}
