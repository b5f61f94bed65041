"""Results as text, HTML, Markdown and LaTeX."""

from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from quintaquark.arena import benchmark
from quintaquark.arena.formats import Tabular, TextTable
from tests.arena.support import run_cli

NAME = r"1. a|b <i>*c*</i> `d` [e](f) $g_h$ &amp; 5% \i #j ~{k}^ --l"


class Sample(Tabular):
    def tables(self):
        rows = [[NAME, "-12"], ["  part", "1.5–2.5%"]]
        return [TextTable(NAME, ["Player", NAME], rows, [NAME], ["- bad\x1b"])]


def texts(page):
    """The text of each paragraph and cell."""
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, _: found.append("") if tag in ("p", "th", "td") else None
    parser.handle_data = lambda text: found.append(found.pop() + text)
    parser.feed(page)
    return [text.strip() for text in found]


def rendered_markdown(result):
    return MarkdownIt().enable(["table", "strikethrough"]).render(result.to_markdown())


@pytest.mark.parametrize("render", [Tabular._repr_html_, rendered_markdown])
def test_users_text_stays_text(render):
    expected = [NAME, "Player", NAME, NAME, "-12", "part", "1.5–2.5%", NAME, r"- bad\x1b"]
    assert texts(render(Sample())) == expected


def test_latex_escapes_users_text_and_sets_signs():
    name = (
        r"1. a\textbar{}b \textless{}i\textgreater{}{*}c{*}\textless{}/i\textgreater{} `d`"
        r" {[}e{]}(f) \$g\_h\$ \&amp; 5\% \textbackslash{}i \#j"
        r" \textasciitilde{}\{k\}\textasciicircum{} -{}-l"
    )
    lines = Sample().to_latex().splitlines()
    assert lines[2:10] == [
        rf"\caption{{{name}}}",
        r"\begin{tabular}{lr}",
        r"\toprule",
        rf"Player & {name} \\",
        r"\midrule",
        rf"{name} & $-$12 \\",
        r"\quad part & 1.5--2.5\% \\",
        r"\bottomrule",
    ]


@pytest.mark.parametrize(("name", "row"), [("t.md", "| Score | {} |"), ("t.TEX", r"Score & {} \\")])
def test_the_terminal_the_export_and_print_show_one_table(name, row, capsys, tmp_path):
    command = "benchmark", "quinta", "novice", "--games", 20, "--export", tmp_path / name
    out, result = run_cli(capsys, *command)[1], benchmark("quinta", "novice", games=20)

    def words(text):
        return text.partition("Time per move")[0].replace("─", "").split()

    assert words(out) == words(str(result))
    score = f"{result.score:.1%}".replace("%", "%" if name == "t.md" else r"\%")
    assert row.format(score) in (tmp_path / name).read_text(encoding="utf-8").splitlines()
