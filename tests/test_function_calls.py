"""A traced function does just what it did, however it is entered and left."""

import platform
from itertools import pairwise

import pytest
from harness import build, profile, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="patching is for x86-64")


def traced(source, functions, *arguments, flags=(), env=None):
    """The report of a run whose output is that of a plain one."""
    program = build(f"functions/{source}", "-O2", *flags)
    settings = {"MPINVTX_FUNCTIONS": functions, "MPINVTX_PROGRAM": program.name}
    report = profile(program, *arguments, env=settings | (env or {}))
    assert report.job.stdout == run(program, *arguments, preload=[]).stdout
    return report


def control(way, flags=(), env=None):
    names = "inner,outer,guarded,after,descend,odd,even,hands_over"
    report = traced("control.cpp", names, way, flags=flags, env=env)
    if way != "exit":
        last = report.named("after")[-1]
        assert not any(event.contains(last) for event in report.ranges)
    return report


def test_arguments_and_results():
    counts = traced("arguments.c", "*").counts()
    for name in [
        "many",
        "turn",
        "long_turn",
        "third",
        "wide",
        "swap",
        "reverse",
        "variadic",
        "keeps_errno",
    ]:
        assert counts[name] == 1, name
    assert counts["vectors_128"] == 1


@pytest.mark.parametrize("flags", [[], ["-DNO_AVX512"]], ids=["avx512", "avx"])
def test_every_register_is_kept(flags):
    report = traced("registers.c", "idle", flags=flags)
    assert set(report.job.lines) == {"checked"}
    assert report.counts() == {"idle": 274 * len(report.job.lines)}


@pytest.mark.parametrize("flags", [[], ["-no-pie"]], ids=["pie", "fixed"])
def test_only_safe_prologues_are_patched(flags):
    report = traced("prologues.c", "*", flags=flags)
    counts = report.counts()
    twice = ["reads_data", "branches", "calls", "calls_pointer", "jumps", "just_fits", "far_jumper"]
    assert {name: counts[name] for name in twice} == dict.fromkeys(twice, 2)
    assert counts["triple"] == 6
    unsafe = "too_short short_loop loops_to_entry entered_from_afar switches goes_to_label"
    assert not set(unsafe.split()) & set(counts)
    [message] = report.job.messages
    assert "entered_from_afar (other code jumps into its first 5 bytes)" in message


def test_recursion():
    calls = control("recursion").named("descend")
    assert len(calls) == 301
    assert all(outer.contains(inner) for outer, inner in pairwise(calls))


def test_tail_calls_nest_and_need_no_stack():
    report = control("tail_calls", env={"MPINVTX_THROTTLE": "200"})
    assert report.named("hands_over")[0].contains(report.named("after")[0])
    for name in ["even", "odd"]:
        untimed = [mark.payload.get("value", 0) for mark in report.marks if mark.name == name]
        assert report.counts()[name] + max(untimed) == 1_000_001


@pytest.mark.parametrize("flags", [[], ["-static-libgcc", "-static-libstdc++"]], ids=["so", "a"])
def test_an_exception_ends_the_ranges_that_it_passes(flags):
    report = control("exceptions", flags)
    assert report.counts() == {"guarded": 1, "outer": 3, "inner": 3, "after": 1}
    # The program sleeps for 0.2 s after its last catch.
    assert report.named("after")[0].start - report.named("outer")[-1].end > 190e6


@pytest.mark.parametrize(
    ("way", "counts"),
    [
        ("longjmp", {"outer": 3, "inner": 3, "after": 1}),
        ("threads", {"outer": 2000, "inner": 2000, "after": 1}),
        ("pthread_exit", {"guarded": 1, "outer": 1, "inner": 1, "after": 1}),
        ("exit", {"outer": 1, "inner": 1}),
        ("fork", {"outer": 1, "inner": 1, "after": 1}),
        ("coroutines", {"outer": 1, "inner": 1, "descend": 3, "after": 1}),
        ("backtrace", {"outer": 1, "inner": 1, "after": 1}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_ways_out(way, counts):
    report = control(way)
    assert report.counts() == counts
    assert report.job.messages == []


def test_a_signal_handler_is_a_range_only_when_it_is_called():
    assert traced("signalled.c", "handler").counts() == {"handler": 1}
