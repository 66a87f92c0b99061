"""The peers that no package provides, and that the user therefore names by a path."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from evidence import in_cube, in_otf2, in_text
from harness import build, run
from harness.launch import new_folder
from modes import BENCHES, Command, Mode, peer


def preloading(libraries: Callable[[], str | Path], **variables: str) -> Command:
    settings = [f"{name}={value}" for name, value in variables.items()]
    return lambda mpi: ["env", *settings, f"LD_PRELOAD={libraries()}"]


def ipm(library: Path) -> dict[str, Mode]:
    fortran = library.with_name("libipmf.so")
    libraries = f"{fortran}:{library}" if fortran.exists() else library
    wrapper = preloading(lambda: libraries, IPM_LOG="full", IPM_LOGDIR=".")
    evidence = in_text("*.ipm.xml", r'<func name="MPI_{}" count="[1-9]')
    return {"ipm": peer("IPM", wrapper, evidence, blind_to=["mpi_f08"], thread_safe=False)}


def mpip(library: Path) -> dict[str, Mode]:
    evidence = in_text("*.mpiP", r"^{} +\d")
    return {"mpip": peer("mpiP", preloading(lambda: library), evidence, blind_to=["mpi_f08"])}


def caliper(library: Path) -> dict[str, Mode]:
    def libraries() -> str:
        # The last one's constructors run first.
        return f"{build(BENCHES / 'start_caliper.c', name='libstart_caliper.so')}:{library}"

    def mode(title: str, config: str, pattern: str) -> Mode:
        wrapper = preloading(libraries, CALI_CONFIG=config)
        return peer(title, wrapper, in_text("caliper*", pattern))

    trace = "event-trace(trace.mpi,output=caliper%mpi.rank%.cali)"
    return {
        "caliper-profile": mode("Caliper profile", "mpi-report(output=caliper)", r"^MPI_{} "),
        "caliper-trace": mode("Caliper trace", trace, r"data=MPI_{}\b"),
    }


def scorep(preload_init: Path) -> dict[str, Mode]:
    @cache
    def libraries() -> str:
        options = ["--value-only", "--mpp=mpi", "benchmark", str(new_folder())]
        return run(preload_init, *options, preload=[]).stdout.strip()

    def wrapper(profiling: str, tracing: str) -> Command:
        return preloading(
            libraries,
            SCOREP_ENABLE_PROFILING=profiling,
            SCOREP_ENABLE_TRACING=tracing,
            # Its manual asks for enough memory that a trace is not flushed during the run.
            SCOREP_TOTAL_MEMORY="256M",
        )

    profile, trace = wrapper("true", "false"), wrapper("false", "true")
    # Preloaded, it supports one thread.
    return {
        "scorep-profile": peer("Score-P profile", profile, in_cube, ["mpi_f08"], thread_safe=False),
        "scorep-trace": peer("Score-P trace", trace, in_otf2, ["mpi_f08"], thread_safe=False),
    }


@dataclass(frozen=True)
class Option:
    file_name: str
    modes: Callable[[Path], dict[str, Mode]]

    def path(self, argument: str) -> Path:
        path = Path(argument).expanduser().absolute()
        if not path.is_file():
            raise argparse.ArgumentTypeError(f"{path} is no file; give that of {self.file_name}")
        if not path.name.startswith(self.file_name):
            raise argparse.ArgumentTypeError(f"{path} is not {self.file_name}")
        return path


OPTIONS = {
    "ipm": Option("libipm.so", ipm),
    "mpip": Option("libmpiP.so", mpip),
    "caliper": Option("libcaliper.so", caliper),
    "scorep": Option("scorep-preload-init", scorep),
}


def add_peer_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("more peers for the recorder, built for the same MPI")
    for name, option in OPTIONS.items():
        group.add_argument(f"--{name}", type=option.path, metavar=f"DIR/{option.file_name}")


def given_peers(options: argparse.Namespace) -> dict[str, Mode]:
    modes: dict[str, Mode] = {}
    for name, option in OPTIONS.items():
        if path := getattr(options, name):
            modes |= option.modes(path)
    return modes
