"""Times a whole command to the millisecond."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import run

# The harness polls for the end of a process, and may be 50 ms late.
TIMER = ["bash", "-c", 'LC_ALL=C TIMEFORMAT=%3R; time "$@"', "bash"]


def seconds(*command: str | Path, around: Sequence[str | Path] = (), **keywords: Any) -> float:
    """Takes `run`'s keywords."""
    job = run(*command, around=[*TIMER, *around], timeout=600, **keywords)
    return float(job.stderr.split()[-1])
