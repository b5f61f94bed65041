"""What a user's player can do wrong, and how that is told."""

import traceback
from pathlib import Path

from quintaquark.games import UsageError

#: A player that calls `sys.exit` has failed; it must not end the program that asked it.
FAULTS = (Exception, SystemExit)


def describe(fault: BaseException) -> str:
    return str(fault) if isinstance(fault, UsageError) else f"{type(fault).__name__}: {fault}"


def failure(player: str, fault: BaseException) -> UsageError:
    """The error where a player cannot forfeit. The command line shows no traceback but this."""
    message = f"the player {player} failed: {describe(fault)}"
    if not isinstance(fault, UsageError) and (frames := traceback.extract_tb(fault.__traceback__)):
        message += f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    return UsageError(message)
