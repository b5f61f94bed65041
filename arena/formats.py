"""Tables of text, written for the terminal, a notebook, Markdown, LaTeX and spreadsheets.

Names come from users, so every format escapes them.
"""

import csv
import html
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from quintaquark.arena.stats.intervals import Interval
from quintaquark.common.errors import UsageError
from quintaquark.common.files import PathLike, printable, write_text

#: So wide that no name is folded.
_UNLIMITED_WIDTH = 10_000
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: "{" + sign + "}" for sign in "[]*"}  # after \\ they would be its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"}
    | {"±": r"$\pm$", "×": r"$\times$", "µ": r"$\mu$", "·": r"$\cdot$"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$"}
)


class TextTable(NamedTuple):
    """The first column names the rows. A name that begins with a space belongs to the row above."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Tabular(ABC):
    """Something that prints, displays and exports itself as tables."""

    @abstractmethod
    def tables(self) -> list[TextTable]: ...

    def __rich__(self) -> Group:
        return Group(*map(drawn, self.tables()))

    def __str__(self) -> str:
        text = io.StringIO()
        console = Console(file=text, width=_UNLIMITED_WIDTH, color_system=None, force_jupyter=False)
        console.print(self)
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        return "\n".join(map(_html, self.tables()))

    def to_markdown(self) -> str:
        """Return the tables as GitHub-flavoured Markdown, with notes and warnings below each."""
        return "\n".join(map(_markdown, self.tables()))

    def to_latex(self) -> str:
        """Return a LaTeX `table` environment for each table. They need the package `booktabs`."""
        return "\n".join(map(_latex, self.tables()))

    def export(self, path: PathLike) -> None:
        """Write the tables to a file.

        Args:
            path: A name that ends in `.md` for Markdown, or in `.tex` for LaTeX.
        """
        write_text(path, exporter(path)(self))


def exporter(path: PathLike) -> Callable[[Tabular], str]:
    writers = {".md": Tabular.to_markdown, ".tex": Tabular.to_latex}
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise UsageError(f"cannot export to {path}: name a .md file for Markdown or a .tex file")
    return writers[suffix]


def percent(share: float) -> str:
    return f"{share:.1%}"


def percent_range(interval: Interval) -> str:
    return f"{100 * interval[0]:.1f}–{percent(interval[1])}"


def elo_text(elo: float | None) -> str:
    return "none" if elo is None else f"{elo:z.0f}"


def elo_range(interval: Interval | None) -> str:
    return "{:z.0f} to {:z.0f}".format(*interval) if interval else "·"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1e6:.1f} µs"


def drawn(table: TextTable) -> Group:
    """The table for a Rich console."""

    def plain(text: str, style: str = "") -> Text:
        return Text(printable(text), style)  # Rich reads markup in strings, but not in `Text`

    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    grid.add_column(plain(table.header[0]), overflow="fold")
    for index, name in enumerate(table.header[1:], 1):
        # Names may fold, but a number never does.
        width = max((len(row[index]) for row in table.rows), default=0)
        grid.add_column(plain(name), justify="right", overflow="fold", min_width=width)
    for row in table.rows:
        grid.add_row(*map(plain, row))
    warnings = (plain(line, "red") for line in table.warnings)
    return Group(plain(table.title, "bold"), grid, *map(plain, table.notes), *warnings, "")


def _html(table: TextTable) -> str:
    def text(raw: str) -> str:
        # A notebook would set what stands between two dollar signs as a formula.
        return html.escape(printable(raw)).replace("$", "<span>$</span>")

    def line(row: Sequence[str], tag: str) -> str:
        name = f'<{tag} style="text-align: left; white-space: pre-wrap">{text(row[0])}</{tag}>'
        return f"<tr>{name}{''.join(f'<{tag}>{text(cell)}</{tag}>' for cell in row[1:])}</tr>"

    body = "".join(line(row, "td") for row in table.rows)
    return (
        f"<p><b>{text(table.title)}</b></p>"
        f"<table><thead>{line(table.header, 'th')}</thead><tbody>{body}</tbody></table>"
        + "".join(f"<p>{text(note)}</p>" for note in table.notes)
        + "".join(f'<p style="color: #c0392b">{text(warning)}</p>' for warning in table.warnings)
    )


def _markdown(table: TextTable) -> str:
    def text(raw: str) -> str:
        escaped = re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(raw).strip())
        return re.sub(r"^([0-9]*)([-+.)] )", r"\1\\\2", escaped)  # it would begin a list

    def line(row: Sequence[str]) -> str:
        indent = "&emsp;" if row[0].startswith(" ") else ""
        return f"| {indent}{' | '.join(map(text, row))} |"

    rule = "|---|" + "--:|" * (len(table.header) - 1)
    grid = "\n".join([line(table.header), rule, *map(line, table.rows)])
    notes = map(text, [*table.notes, *table.warnings])
    return "\n\n".join([f"**{text(table.title)}**", grid, *notes]) + "\n"


def _latex(table: TextTable) -> str:
    def text(raw: str) -> str:
        escaped = re.sub("-(?=-)", "-\0", printable(raw).strip()).translate(_LATEX)
        # Two hyphens stay two, and one before a number is a minus.
        return re.sub(r"(?<!\S)-(?=[0-9])", "$-$", escaped.replace("\0", "{}"))

    def line(row: Sequence[str]) -> str:
        indent = r"\quad " if row[0].startswith(" ") else ""
        return indent + " & ".join(map(text, row)) + r" \\"

    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{text(table.title)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        r"\toprule",
        line(table.header),
        r"\midrule",
        *map(line, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        *(rf"\par{{\footnotesize {text(note)}}}" for note in [*table.notes, *table.warnings]),
        r"\end{table}",
    ]
    if any(letter > "\u017f" for letter in "".join(lines)):  # beyond the Latin letters of pdfLaTeX
        lines.insert(0, "% Compile with LuaLaTeX or XeLaTeX, and a font that has these letters.")
    return "\n".join(lines) + "\n"


def csv_text(rows: Iterable[Mapping[str, object]]) -> str:
    """The rows' keys are the header."""
    text = io.StringIO()
    writer = csv.writer(text)
    for index, row in enumerate(rows):
        if not index:
            writer.writerow(row)
        writer.writerow(map(_inert, row.values()))
    return text.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run text that begins like a formula; an apostrophe keeps it text."""
    if not isinstance(cell, str):
        return cell
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{printable(cell)}" if is_formula else printable(cell)
