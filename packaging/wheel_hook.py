"""Has hatchling put the tree of `make install` into the wheel."""

from __future__ import annotations

import platform
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

OLDEST_GLIBC_MINOR = 17
"""Rust's standard library needs this much, whatever the symbols say."""


def glibc_minor(binaries: list[Path]) -> int:
    """Of the oldest glibc 2 that loads them."""
    needs = subprocess.check_output(["readelf", "--version-info", *binaries], text=True)
    return max(OLDEST_GLIBC_MINOR, *map(int, re.findall(r"Name: GLIBC_2\.(\d+)", needs)))


class TreeHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        tree = Path(self.scratch.name)
        subprocess.run(["make", "-C", self.root, "install", f"PREFIX={tree}"], check=True)
        binaries = [tree / "bin/mpinvtx", *tree.rglob("*.so")]
        subprocess.run(["strip", "--strip-debug", *binaries], check=True)
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-manylinux_2_{glibc_minor(binaries)}_{platform.machine()}"
        # One by one, since hatchling would filter what it finds in a folder.
        files = [path for path in tree.rglob("*") if path.is_file()]
        build_data["shared_data"] = {str(f): f"opt/mpinvtx/{f.relative_to(tree)}" for f in files}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
