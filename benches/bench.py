"""Measure what the library and its peers add to a call, and print Markdown tables."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import statistics
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from applications import applications
from cases import CASES, MODES, Mode
from footprint import footprint
from harness import MPIS, MissingToolError, Mpi, run
from harness.mpis import BOUND, FORTRAN_BINDINGS, NO_YIELD
from patching import patching
from recorder_footprint import recorder_footprint
from reports import nsight_report, wide_profile
from traces import analysis_times, export_times

Table = list[list[str]]

OTHERS: dict[str, Callable[[argparse.Namespace], Table]] = {
    "footprint": lambda it: footprint(MPIS[it.mpi]),
    "recorder-footprint": lambda it: recorder_footprint(),
    "patching": lambda it: patching(it.repeats),
    "applications": lambda it: applications(it.repeats),
    "wide-profile": lambda it: wide_profile(it.repeats),
    "nsight": lambda it: nsight_report(MPIS[it.mpi], it.calls, it.repeats),
    "analysis": lambda it: analysis_times(20 * it.calls, it.repeats),
    "exports": lambda it: export_times(20 * it.calls, it.repeats),
}
"""The cases that do not time a call, each with a table of its own."""


@dataclass(frozen=True)
class Row:
    case: str
    program: str
    threads: int


@dataclass(frozen=True)
class Cost:
    nanoseconds: float
    file_bytes: float


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    programs = sorted({name for case in CASES.values() for name in case.programs})
    parser.add_argument("--case", nargs="+", choices=[*CASES, *OTHERS], help="default: all")
    parser.add_argument("--program", nargs="+", choices=programs, help="default: all")
    parser.add_argument("--mode", nargs="+", choices=MODES, help="default: all")
    parser.add_argument("--threads", nargs="+", type=int, help="default: 1 and 2")
    parser.add_argument("--mpi", choices=MPIS, default="openmpi4", help="default: %(default)s")
    parser.add_argument("--calls", type=int, default=500_000, help="default: %(default)s a rank")
    parser.add_argument("--repeats", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--unbound", action="store_true", help="bind no rank to a core")
    return parser.parse_args()


def chosen(names: Iterable[str], wanted: list[str] | None) -> list[str]:
    return [name for name in names if wanted is None or name in wanted]


def rows(options: argparse.Namespace) -> Iterator[Row]:
    absent = set(FORTRAN_BINDINGS) - set(MPIS[options.mpi].bindings)
    for name in chosen(CASES, options.case):
        case = CASES[name]
        for program in chosen(case.programs, options.program):
            for threads in options.threads or case.threads:
                # With more spinning threads than cores we would time the scheduler.
                if case.ranks * threads <= len(os.sched_getaffinity(0)) and program not in absent:
                    yield Row(name, program, threads)


def measure_once(row: Row, mode: Mode, mpi: Mpi, calls: int, bound: bool) -> Cost:
    case = CASES[row.case]
    command = [*mode.wrapper(mpi), *case.programs[row.program](mpi)]
    command += [row.case.partition("-")[0], str(calls), str(row.threads)]
    env = {**NO_YIELD, **mode.env, **(BOUND if bound and row.threads == 1 else {})}
    job = run(*command, mpi=mpi, ranks=case.ranks, preload=mode.preload, env=env, timeout=600)
    written = sum(file.stat().st_size for file in job.folder.rglob("*") if file.is_file())
    shutil.rmtree(job.folder)
    nanoseconds = float(re.findall(r"ns_per_call +(\S+)", job.stdout)[0])
    return Cost(nanoseconds, written / calls / case.ranks)


def measure(row: Row, options: argparse.Namespace) -> dict[str, Cost]:
    """The median for each mode. Modes take turns, so that drift touches them alike."""
    baseline, *others = CASES[row.case].modes
    mpi = MPIS[options.mpi]
    samples: dict[str, list[Cost]] = {
        name: [] for name in [baseline, *chosen(others, options.mode)]
    }
    for _ in range(options.repeats):
        for name, costs in samples.items():
            costs.append(measure_once(row, MODES[name], mpi, options.calls, not options.unbound))
    return {
        name: Cost(statistics.median(cost.nanoseconds for cost in costs), costs[0].file_bytes)
        for name, costs in samples.items()
    }


def time_cells(costs: dict[str, Cost]) -> list[str]:
    baseline, *others = costs
    added = {name: costs[name].nanoseconds - costs[baseline].nanoseconds for name in others}
    cells = [f"{costs[baseline].nanoseconds:,.1f}"]
    for name, ours in added.items():
        peers = added.get(MODES[name].peer or "", 0)
        cells.append(f"{ours:+,.1f}" + (f" (1/{peers / ours:.1f})" if peers > ours > 0 else ""))
    return cells


def tables(results: dict[Row, dict[str, Cost]]) -> Iterator[Table]:
    for modes in dict.fromkeys(tuple(costs) for costs in results.values()):
        group = {row: costs for row, costs in results.items() if tuple(costs) == modes}
        writers = [name for name in modes if any(c[name].file_bytes for c in group.values())]
        times = [["ns a call", "From", "Threads", *(MODES[name].title for name in modes)]]
        sizes = {"": ["Bytes a call", *(MODES[name].title for name in writers)]}
        for row, costs in group.items():
            times.append([row.case, row.program, str(row.threads), *time_cells(costs)])
            sizes.setdefault(row.case, [row.case, *(f"{costs[w].file_bytes:.1f}" for w in writers)])
        yield times
        if writers:
            yield list(sizes.values())


def markdown(table: Table) -> str:
    lines = [table[0], ["---"] * len(table[0]), *table[1:]]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def main() -> None:
    options = arguments()
    results = {}
    for row in rows(options):
        results[row] = measure(row, options)
        print(row.case, row.program, row.threads, *time_cells(results[row]), file=sys.stderr)
    for table in tables(results):
        print(markdown(table))
    for name in chosen(OTHERS, options.case):
        print(markdown(OTHERS[name](options)), flush=True)


if __name__ == "__main__":
    try:
        main()
    except MissingToolError as error:
        sys.exit(str(error))
