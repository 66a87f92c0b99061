"""Install the tools that are missing, after saying what they are."""

import argparse
import os
import subprocess
import sys

from harness.tools import TOOLS, locate


def install(names: list[str]) -> bool:
    """Returns whether all the named tools are there afterwards."""
    missing = {name: TOOLS[name] for name in names if locate(name) is None}
    for name, tool in missing.items():
        if obstacle := tool.obstacle():
            print(f"{name} is missing and cannot be installed from here: {obstacle}.")
        else:
            print(f"{name} is missing: will install {tool.packages} {tool.destination(name)}.")
    for name, tool in missing.items():
        if not tool.obstacle():
            print(f"Installing {name}.", flush=True)
            try:
                tool.install(name)
            except subprocess.CalledProcessError as error:
                print(f"Could not install {name}: {error.cmd[0]} failed, as it says above.")
    return all(locate(name) for name in missing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TOOL", help="default: " + ", ".join(TOOLS))
    names = parser.parse_args().names
    if unknown := set(names) - set(TOOLS):
        parser.error(f"no such tool: {', '.join(sorted(unknown))}")
    if install(names or list(TOOLS)):
        return
    if names or os.environ.get("CI") == "true" or locate("python") is None:
        sys.exit("Cannot go on without the tools named above.")
    print("The tests that need the missing tools will be skipped.")


if __name__ == "__main__":
    main()
