"""Training recipes and Quark layouts that ship with the package."""

from pathlib import Path

__all__: list[str] = []

_FOLDER = Path(__file__).parent
RECIPES = {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}
LAYOUTS = {path.stem: path for path in sorted(_FOLDER.glob("layouts/*.txt"))}
