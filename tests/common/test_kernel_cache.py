"""The cache, on a scratch package: an entry kernel in one file calls a kernel in another."""

import importlib
import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import numba
import pytest

from quintaquark.common.jit import cache

# The cache follows modules whose name starts like the project's.
PACKAGE = "quintaquark_scratch"
CALLER = """
from quintaquark.common.jit import entry
{}

@entry
def scale(number):
    return number * factor()
"""
CALLED = """
from quintaquark.common.jit import kernel

@kernel
def factor():
    return {}
"""
IMPORTS = {
    "plain": f"from {PACKAGE}.called import factor",
    "star": f"from {PACKAGE}.called import *",
    "module": f"import sys, {PACKAGE}.called as other; factor = other.factor",
    "member": f"from {PACKAGE} import \\\n    called\nfactor = called.factor",
    "relative": "from .called import factor",
    "relative member": "from . import (  # (one)\n    called,\n)\nfactor = called.factor",
    "through a package": "from .inner import factor",
    "conditional": "try:\n    from .called import factor\nexcept ImportError:\n    pass",
    "in a def": "def get():\n    from .called import factor\n    return factor\nfactor = get()",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / PACKAGE
    (folder / "inner").mkdir(parents=True)
    (folder / "__init__.py").touch()
    (folder / "inner" / "__init__.py").write_text("from ..called import factor")
    (folder / "caller.py").write_text(CALLER.format(IMPORTS["plain"]))
    (folder / "called.py").write_text(CALLED.format(2))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(cache, "_STARTED", cache._STARTED)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return folder


def run_afresh():
    """The result of a new import, as in a new process, and whether the cache served it."""
    for name in [name for name in sys.modules if name.startswith(PACKAGE)]:
        del sys.modules[name]
    cache._source.cache_clear()
    cache._STARTED = datetime.now(UTC)
    scale = importlib.import_module(f"{PACKAGE}.caller").scale
    return scale(10), bool(scale.stats.cache_hits)


def cached(package):
    return list(package.parent.rglob("*.kernel"))


@pytest.mark.parametrize("form", IMPORTS)
def test_an_edit_of_a_called_kernel_is_noticed(package, form):
    (package / "caller.py").write_text(CALLER.format(IMPORTS[form]))
    assert [run_afresh(), run_afresh()] == [(20, False), (20, True)]
    (package / "called.py").write_text(CALLED.format(3))
    assert [run_afresh(), run_afresh()] == [(30, False), (30, True)]


def test_a_module_without_kernels_counts_by_its_constants_alone(package):
    (package / "called.py").write_text("from .plain import FACTOR, Plain" + CALLED.format("FACTOR"))
    for factor, body, expected in [(2, 0, (20, False)), (2, 1, (20, True)), (3, 1, (30, False))]:
        (package / "plain.py").write_text(f"FACTOR = {factor}\nclass Plain: size = {body}")
        assert run_afresh() == expected


def test_code_that_was_edited_after_its_import_is_not_taken_for_the_new(package):
    run_afresh()
    cached(package)[0].unlink()
    scale = importlib.reload(sys.modules[f"{PACKAGE}.caller"]).scale
    cache._source.cache_clear()
    time.sleep(0.02)  # a file's time is coarser than the clock's
    (package / "called.py").write_text(CALLED.format(3))
    assert scale(10) == 20
    assert run_afresh() == (30, False)


def test_kernels_of_other_source_are_removed_once_they_are_old(package):
    run_afresh()
    (first,) = cached(package)
    os.utime(first, (0, 0))
    for factor in (3, 4):
        (package / "called.py").write_text(CALLED.format(factor))
        run_afresh()
    assert len(cached(package)) == 2
    assert not first.exists()


def test_what_another_version_of_the_cache_wrote_is_not_read(package, monkeypatch):
    run_afresh()
    other = package.parent / "cache.py"
    other.write_bytes(Path(cache.__file__).read_bytes() + b"\n")
    monkeypatch.setattr(cache, "__file__", str(other))
    assert run_afresh() == (20, False)


def test_a_damaged_file_is_compiled_again(package):
    run_afresh()
    (kernel,) = cached(package)
    kernel.write_bytes(kernel.read_bytes()[:-100])
    assert [run_afresh(), run_afresh()] == [(20, False), (20, True)]


@pytest.mark.skipif(sys.platform != "linux", reason="the variable is Linux's")
def test_the_default_is_the_users_cache_folder(package, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(package.parent / "user"))
    run_afresh()
    assert [path.parent for path in cached(package)] == [
        package.parent / "user" / "quintaquark" / "kernels"
    ]


def test_kernels_run_with_no_writable_folder(package):
    # A file in a folder's place stops root too, as permissions would not.
    (package.parent / "cache").touch()
    assert [run_afresh(), run_afresh()] == [(20, False), (20, False)]


WIDTHS = """
import os
import numpy as np
from quintaquark.common.jit import entry, kernel

@kernel
def add_up(record):
    total = 0
    for index in range(len(record.values)):
        total += record.values[index]
    if total < 0:  # never; it makes the kernel too long to inline, so that it keeps its symbol
        print(total, total, total, total, total, total, total, total, total, total)
    return total

@entry
def total(records):
    return add_up(records[0])

for widths in ([2], [3], [2, 3]):
    if not os.fork():  # counts from where its parent stands, as each new process would
        print(*(total(np.ones(1, [("values", "i8", (width,))])) for width in widths), flush=True)
        print("cached", len(total.stats.cache_hits), flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_records_of_two_widths_cached_by_two_processes_stay_apart(tmp_path, monkeypatch):
    (tmp_path / "widths.py").write_text(WIDTHS)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    printed = subprocess.check_output([sys.executable, tmp_path / "widths.py"], text=True)
    assert printed.splitlines() == ["2", "cached 0", "3", "cached 0", "2 3", "cached 2"]
