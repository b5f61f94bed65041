"""Gather the manual for MkDocs, and write a page of API reference for each public package.

python scripts/gather_pages.py build/pages
"""

import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
#: What the README and the manual link to.
LINKED = (
    "README.md",
    "CHANGELOG.md",
    "LICENSE",
    "CITATION.cff",
    "docs",
    "examples",
    "benchmarks",
    "scripts",
)
PACKAGES = (
    "envs",
    "games",
    "games.records",
    "games.analysis",
    "games.html",
    "baselines",
    "baselines.judge",
    "baselines.plain",
    "arena",
    "train",
    "viewer",
)


def main(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "reference").mkdir(parents=True)
    for source in (ROOT / name for name in LINKED):
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.name)
    for package in (f"quintaquark.{name}" for name in PACKAGES):
        options = "    options:\n      heading_level: 1\n"
        (folder / "reference" / f"{package}.md").write_text(f"::: {package}\n{options}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
