"""Failures of users' code and files, and how they are told apart from the machine's."""

import contextlib
import errno
import re
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path

from quintaquark.common.errors import is_out_of_memory
from quintaquark.games import UsageError

#: A player that calls `sys.exit` has failed; it must not end the program that asked it.
FAULTS = (Exception, SystemExit)
_EXHAUSTED = (errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE)
_LIBRARY = re.compile(r"(site|dist)-packages|^<")


class NanLogitsError(UsageError):
    """A network gave NaN for a legal move."""


def is_machine_fault(fault: BaseException | None) -> bool:
    """Whether the machine ran out of memory, disk or files, which is no player's fault."""
    return fault is not None and (
        is_out_of_memory(fault)
        or (isinstance(fault, OSError) and fault.errno in _EXHAUSTED)
        or is_machine_fault(fault.__cause__)
    )


def describe(fault: BaseException, with_place: bool = False) -> str:
    """A fault as one phrase. The command line shows no traceback but its place."""
    if isinstance(fault, UsageError):
        return str(fault)
    message = str(fault).rpartition("RuntimeError: ")[2].strip()  # after TorchScript's traceback
    phrase = f"{type(fault).__name__}: {message}".removesuffix(": ")
    if with_place and (frames := traceback.extract_tb(fault.__traceback__)):
        # The user's own last line says more than a library's.
        own = [frame for frame in frames[1:] if not _LIBRARY.search(frame.filename)]
        frame = (own or frames)[-1]
        phrase += f" ({Path(frame.filename).name}, line {frame.lineno})"
    return phrase


@contextlib.contextmanager
def refusing(what: str, with_place: bool = False) -> Iterator[None]:
    """Turn a fault of a user's code or file into a one-line refusal that begins with `what`."""
    try:
        yield
    except FAULTS as fault:
        if is_machine_fault(fault):
            raise
        raise UsageError(f"{what}: {' '.join(describe(fault, with_place).split())}") from fault


def failure(player: str, fault: BaseException) -> UsageError:
    """The error where a player cannot forfeit."""
    return UsageError(f"the player {player} failed: {describe(fault, with_place=True)}")


def bad_options(player: str, reason: object, known: Iterable[str]) -> UsageError:
    takes = ", ".join([*known, "epsilon"])
    return UsageError(f"bad options for the player {player}: {reason}; it takes {takes}")
