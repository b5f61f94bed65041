"""Text in every documented encoding, atomic writes, and the reader of JSON files."""

import gzip
import tracemalloc
from pathlib import Path

import pytest
from pydantic import BaseModel

from quintaquark.common.errors import FileInUseError, UsageError
from quintaquark.common.files import read_lines, read_text, write_text
from quintaquark.common.validation import MAX_TOML, parse_toml, read_json

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
GAME = '[White "{}"]\n[Black "b"]\n\n1. K10 L11 2. M12 *\n'


@pytest.fixture
def file(tmp_path):
    return tmp_path / "file"


@pytest.mark.parametrize("filler", [0, 3000], ids=["early", "late"])
@pytest.mark.parametrize(
    ("name", "encoding"),
    [(name, encoding) for name in ("a→b", "名前 🤖") for encoding in UNICODE]
    + [("Zoë “€”", encoding) for encoding in [*UNICODE, "cp1252"]],
)
def test_a_name_reads_the_same_in_each_encoding(file, name, encoding, filler):
    text = GAME.format("a") * filler + GAME.format(name)
    for pack in (bytes, gzip.compress):
        file.write_bytes(pack(text.replace("\n", "\r\n").encode(encoding)))
        assert read_text(file) == text


def test_a_file_cut_within_a_letter_keeps_its_other_lines(file):
    for encoding in ("utf-8", "utf-16"):
        file.write_bytes((GAME.format("Zoë") + "Zoë").encode(encoding)[:-1])
        assert read_text(file).startswith(GAME.format("Zoë") + "Zo")


def test_a_large_file_streams(file):
    file.write_bytes(("é" + "x" * 998 + "\n").encode("latin-1") * 10_000)
    next(read_lines(file))
    tracemalloc.start()
    count = sum(line[0] == "é" for line in read_lines(file))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 10_000
    assert peak < 1 << 20


def test_new_contents_are_kept_when_another_program_holds_the_file(file, monkeypatch):
    def as_on_windows(source, target, replace=Path.replace):
        if target == file:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    file.write_text("old")
    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(FileInUseError, match="in unsaved-file beside it; close"):
        write_text(file, "new")
    contents = {path.name: path.read_text() for path in file.parent.iterdir()}
    assert contents == {"file": "old", "unsaved-file": "new"}


class Point(BaseModel):
    format: int
    x: float


def test_a_json_file_is_read_as_its_model(file):
    file.write_text('{"format": 1, "x": 0.5}', encoding="utf-16")
    assert read_json(file, Point, 1, "mend it") == Point(format=1, x=0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 1', "file is damaged .*: mend it"),
        ("[" * 5000, "file is damaged"),
        ('{"format": 2}', "has format 2"),
        ('{"format": 1}', "x is missing"),
    ],
    ids=["cut", "nested", "newer", "incomplete"],
)
def test_a_bad_json_file_is_refused_by_its_cause(file, text, cause):
    file.write_text(text)
    with pytest.raises(UsageError, match=cause):
        read_json(file, Point, 1, "mend it")


@pytest.mark.parametrize(
    "text",
    ["a" + ".a" * 999 + "=1", "a=" + "[" * 5000, "a=0x" + "f" * 5000, "#" * (MAX_TOML + 1)],
    ids=["dotted", "nested", "number", "long"],
)
def test_toml_beyond_the_limits_is_refused(text):
    with pytest.raises(ValueError, match=r"depth|deep|digits|range|longer"):
        parse_toml(text)
