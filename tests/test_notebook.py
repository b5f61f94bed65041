"""The board that notebooks display, in a real browser, and the example in a real kernel."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from quintaquark.baselines.judge import Analysis, Mistake, Piece
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.games.html import GameView
from quintaquark.games.records import Record
from tests.train.conftest import TINY

NOTEBOOK = Path(__file__).parents[1] / "examples" / "losing_move.ipynb"
HOSTILE = "</script><img src=x onerror=alert(1)>'&amp;"
#: White's third move captures L10 and M10.
CAPTURE = Record(
    game="quinta", players=(HOSTILE, "b"), moves=["K10", "L10", "A1", "M10", "N10"], opening_plies=1
)
SLIP = Mistake(
    *(3, 1, "M10", "J10", 0.5, "kind", "opening", ("J10", "B2"), None, "It hangs a pair."),
    refutation=("N10",),
    victims=((9, 10), (9, 11)),
)
ANALYSIS = Analysis("judge", (0, 0, 0, 0.1, 0.6, 0.6), (SLIP,), SLIP, (0, 0.5))
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
OFFLINE = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
#: After each action, it notes what every board shows.
VISITOR = """<script>
const boards = [...document.querySelectorAll("[data-games]")].map((board) => board.shadowRoot);
const [first] = boards, part = (id) => first.getElementById(id), seen = {};
const look = (board) => ({
  text: ["position", "previous", "sides", "judge", "candidates"].map(
    (id) => board.getElementById(id).textContent),
  stones: [...board.querySelectorAll("#board circle[r='0.46']")].map(
    (stone) => [stone.cx.baseVal.value, stone.cy.baseVal.value]),
  numbers: [...board.querySelectorAll("#board text[font-size='0.52']")].map(
    (text) => [text.textContent, text.x.baseVal[0].value, text.y.baseVal[0].value]),
  pieces: board.querySelectorAll("#board rect").length,
});
for (const [name, act] of Object.entries({
  open() {},
  last: () => part("last").click(),
  key: () => part("viewer").dispatchEvent(
    new KeyboardEvent("keydown", { key: "ArrowLeft", bubbles: true, composed: true })),
  typed: () => { part("number").value = 2; part("number").onchange(); },
  mistake: () => part("mistakes").firstChild.click(),
  better: () => part("better").click(),
  refuted: () => ["refutation", "stepOn", "stepOn"].forEach((id) => part(id).click()),
})) { act(); seen[name] = boards.map(look); }
document.title = JSON.stringify({ ...seen, images: document.images.length });
</script>"""


def data_of(page):
    (game,) = json.loads(html.unescape(re.search(r"data-games='(.*?)'", page)[1]))
    return game


@pytest.mark.skipif(not BROWSER, reason="it needs Chromium")
def test_boards_on_one_page_step_by_themselves_and_keep_names_as_text(tmp_path):
    quark = Quark(layout="skirmish", mover=1)
    square = quark.square_of(1, 0)
    quark.play(quark.facings)
    turns = {"played": quark.notation[0], "line": tuple(quark.notation), "refutation": ()}
    slip = SLIP._replace(ply=0, piece=Piece(square, 8, 0, 1), victims=(square,), **turns)
    views = (
        GameView(CAPTURE, ANALYSIS, side=1),
        CAPTURE,
        GameView(quark, Analysis("", (0, 0), (slip,), slip, (0, 0))),
    )
    page = tmp_path / "page.html"
    boards = "".join(view._repr_html_() for view in views)
    page.write_text(f"<meta charset=utf-8>{boards}{VISITOR}", encoding="utf-8")
    root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags = [*OFFLINE.split(), *root, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dom = subprocess.run([BROWSER, *flags, page.as_uri()], capture_output=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search(r"<title>(.*?)</title>", dom.decode())[1]))

    assert seen.pop("images") == 0
    assert {action: boards[0]["text"][0] for action, boards in seen.items()} == {
        "open": "Move 4, Black to play",
        "last": "Move 6, Black to play",
        "key": "Move 5, White to play",
        "typed": "Move 2, Black to play",
        "mistake": "Move 4, Black to play",
        "better": "Move 4, Black to play",
        "refuted": "Move 4, Black to play",
    }
    assert seen["open"][0]["stones"] == [[9, 9], [10, 9], [0, 18]]
    assert seen["open"][0]["numbers"] == [["1", 11, 9], ["2", 12, 9]]
    assert seen["better"][0]["numbers"] == [["1", 8, 9], ["2", 1, 17]]
    assert seen["refuted"][0]["stones"] == seen["last"][0]["stones"]
    assert "position to Black (b), by judge" in seen["open"][0]["text"][3]
    assert "Black: −0.10 → −0.60, a loss of 0.50" in seen["open"][0]["text"][4]
    assert seen["last"][0]["stones"] == [[9, 9], [12, 9], [0, 18]]
    assert seen["last"][0]["text"][2].startswith(f"White: {HOSTILE} · pairs captured: 1\n")
    assert "dealt" in seen["typed"][0]["text"][1]
    assert all(boards[1:] == seen["open"][1:] for boards in seen.values())
    assert seen["open"][2]["text"][0] == "Turn 1, Blue to play"
    assert seen["open"][2]["pieces"] == (quark.board != 0).sum()


def test_a_board_holds_each_position_and_shows_text_where_scripts_do_not_run():
    game = Quinta(9)
    for point in 40, 0:
        game.play(point)
    page = game._repr_html_()
    assert data_of(page)["boards"] == ["81", "40a40", "A39a40"]
    assert f"<pre>{game}</pre>" in page
    assert not re.search(r"https?:|\bsrc=|\bimport\b", page)


def test_a_board_lists_the_reviewed_sides_mistakes_first_and_counts_those_left_out():
    many = (SLIP._replace(side=0, loss=0.9),) * 20 + (SLIP,)
    view = GameView(CAPTURE, ANALYSIS._replace(mistakes=many, deciding=None), side=1)
    data = data_of(view._repr_html_())
    assert (data["mistakeCount"], len(data["mistakes"]), data["mistakes"][0]["side"]) == (21, 12, 1)


def test_a_view_opens_where_it_is_told_to():
    assert data_of(GameView(CAPTURE, ANALYSIS, ply=1)._repr_html_())["start"] == 1
    with pytest.raises(UsageError, match="ply must be a whole number from 0 to 5"):
        GameView(CAPTURE, ply=6)
    with pytest.raises(UsageError, match="of another game"):
        GameView(Quinta(), ANALYSIS)


def test_the_example_survives_an_agent_that_never_loses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = nbformat.read(NOTEBOOK, as_version=4).cells
    names = {"agent": "champion,nodes=50", "GAMES": 2}
    for cell in [cell for cell in cells if cell.cell_type == "code"][2:]:  # those after training
        exec(cell.source, names)
    assert not names["losses"] and names["game"] is None


@pytest.mark.slow
def test_the_example_goes_from_training_to_the_losing_move(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    (parameters,) = (cell for cell in code if cell.metadata.get("tags") == ["parameters"])
    parameters.source = f"SETTINGS, GAMES = {TINY | {'steps': 64}}, 4"
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output.get("data", {}) for cell in code for output in cell.outputs]
    score, game, summary, loss, better = (one["text/html"] for one in outputs if "text/html" in one)
    assert "95% interval" in score
    assert "advanced" in data_of(game)["players"]
    assert "<table" in summary
    (deciding,) = (one for one in data_of(loss)["mistakes"] if one["deciding"])
    assert data_of(loss)["start"] == deciding["ply"] == data_of(better)["start"] - 1
    assert data_of(loss)["players"][deciding["ply"] % 2].startswith("runs")
