"""Builds the wheel in target/wheel, against glibc 2.17 so that it runs on old clusters."""

import os
import platform
import subprocess
import sys

from harness import ROOT, MissingToolError, tool


def main() -> None:
    compiler = str(tool("old-glibc"))
    # With this file, conda's gcc writes its own folder into every binary as a search path.
    for specs in tool("old-glibc").parents[1].glob("lib/gcc/*/*/specs"):
        specs.unlink()
    linker = f"CARGO_TARGET_{platform.machine().upper()}_UNKNOWN_LINUX_GNU_LINKER"
    output = ROOT / "target/wheel"
    variables = {"CC": compiler, linker: compiler, "CARGO_TARGET_DIR": str(output / "build")}
    pip = [str(tool("hatchling")), "wheel", "--verbose", "--no-build-isolation", "--no-cache-dir"]
    command = [*pip, "--wheel-dir", str(output), str(ROOT)]
    sys.exit(subprocess.call(command, env=os.environ | variables))


if __name__ == "__main__":
    try:
        main()
    except MissingToolError as error:
        sys.exit(str(error))
