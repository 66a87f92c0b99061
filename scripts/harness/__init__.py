"""Builds and launches MPI programs, with or without the library and nsys. See docs/testing.md."""

from harness.build import LINK_MARKERS, build, build_with_markers, lifelike, mpi_library, python
from harness.launch import LIBRARY, Job, one_rank_each, run
from harness.mpis import MPIS, Mpi
from harness.nsys import profile
from harness.report import Event, Report
from harness.tools import ROOT, MissingToolError, tool

__all__ = [
    "LIBRARY",
    "LINK_MARKERS",
    "MPIS",
    "ROOT",
    "Event",
    "Job",
    "MissingToolError",
    "Mpi",
    "Report",
    "build",
    "build_with_markers",
    "lifelike",
    "mpi_library",
    "one_rank_each",
    "profile",
    "python",
    "run",
    "tool",
]
