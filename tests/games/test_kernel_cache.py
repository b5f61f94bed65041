"""The cache, on a scratch package: an entry kernel in one file calls a kernel in another."""

import importlib
import sys

import numba
import pytest

# The cache follows imports whose name starts like the project's.
PACKAGE = "quintaquark_scratch"
CALLER = f"""
from quintaquark.common.jit import entry
from {PACKAGE}.called import factor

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


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / PACKAGE
    folder.mkdir()
    (folder / "__init__.py").touch()
    (folder / "caller.py").write_text(CALLER)
    (folder / "called.py").write_text(CALLED.format(2))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    return folder


def run_afresh():
    """The result of a new import, as in a new process, and whether the cache served it."""
    for name in [name for name in sys.modules if name.startswith(PACKAGE)]:
        del sys.modules[name]
    importlib.import_module("quintaquark.common.jit.cache")._source.cache_clear()
    scale = importlib.import_module(f"{PACKAGE}.caller").scale
    return scale(10), bool(scale.stats.cache_hits)


def test_an_edit_of_a_called_kernel_is_noticed(package):
    assert [run_afresh(), run_afresh()] == [(20, False), (20, True)]
    (package / "called.py").write_text(CALLED.format(3))
    assert [run_afresh(), run_afresh()] == [(30, False), (30, True)]
    assert len(list(package.rglob("*.kernel"))) == 1


def test_a_damaged_file_is_compiled_again(package):
    run_afresh()
    (cached,) = package.rglob("*.kernel")
    cached.write_bytes(cached.read_bytes()[:-100])
    assert [run_afresh(), run_afresh()] == [(20, False), (20, True)]


def test_a_read_only_install_caches_in_the_users_folder(package):
    # A file in a folder's place stops root too, as permissions would not.
    (package / "__pycache__").touch()
    assert [run_afresh(), run_afresh()] == [(20, False), (20, True)]


def test_kernels_run_with_no_writable_folder(package):
    (package / "__pycache__").touch()
    (package.parent / "user").touch()
    assert [run_afresh(), run_afresh()] == [(20, False), (20, False)]
