"""The HTML page, in Chromium with no network."""

import importlib
import re
import sys
from contextlib import contextmanager

import pytest
from harness import build, build_with_markers, lifelike, tool
from recording import mpinvtx, record

PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
COLOURS = """canvas => new Set(new Uint32Array(
    canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer)).size"""


@pytest.fixture(scope="module")
def browser():
    sys.path.append(str(tool("playwright").parent))
    with importlib.import_module("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=tool("chromium"))


def make_page(folder):
    mpinvtx("report", folder / "run", "-o", folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def small(one_mpi):
    program = build_with_markers("planted.c", mpi=one_mpi)
    return make_page(record(program, "uneven", flags=["--trace"], mpi=one_mpi, ranks=4).folder)


@contextmanager
def opened(browser, file, **options):
    """Fails if the page has an error, or asks for anything but itself."""
    with browser.new_context(offline=True, **options) as context:
        page, trouble = context.new_page(), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda it: it.url == file.as_uri() or trouble.append(it.url))
        page.goto(file.as_uri())
        page.evaluate(PAINTED)
        yield page
        page.evaluate(PAINTED)
        assert trouble == []


def press(page, section, *keys):
    """What the chart says after these keys."""
    page.locator(f"#{section} canvas").focus()
    for key in keys:
        page.keyboard.press(key)
    return page.inner_text(f"#{section} .readout")


@pytest.mark.parametrize(("scheme", "is_bright"), [("light", True), ("dark", False)])
def test_it_draws_the_diagnosis_in_either_scheme(browser, small, scheme, is_bright):
    with opened(browser, small, color_scheme=scheme) as page:
        assert "Load imbalance costs" in page.inner_text("#observations")
        assert all(canvas.evaluate(COLOURS) > 3 for canvas in page.locator("canvas").all())
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (int(re.findall(r"\d+", background)[0]) > 128) == is_bright


def test_tables_sort_by_keyboard_and_by_value(browser, small):
    with opened(browser, small) as page:
        page.locator("#regions").get_by_role("button", name="Exclusive").focus()
        for expected in [["solve", "step"], ["step", "solve"]]:
            page.keyboard.press("Enter")
            assert page.locator("#regions td.name").all_inner_texts() == expected


def test_the_timeline_zooms_and_reads_out_by_keyboard(browser, small):
    with opened(browser, small) as page:
        assert press(page, "time-by-rank", "ArrowRight", "ArrowRight").startswith("Rank 1:")
        whole, picture = (
            page.inner_text("#timeline [role=status]"),
            page.locator("#timeline canvas"),
        )
        before = picture.screenshot()
        press(page, "timeline", "+", "+", "]")
        assert page.inner_text("#timeline [role=status]").endswith("2 of 4 rows")
        assert picture.screenshot() != before
        press(page, "timeline", "0", "ArrowDown")
        assert page.inner_text("#timeline [role=status]") == whole
        said = " ".join(press(page, "timeline", "n") for _ in range(5))
        assert float(re.findall(r"rank 1: solve, (\S+) ms", said)[0]) == pytest.approx(70, abs=10.1)


def test_names_stay_text(browser, one_mpi, tmp_path):
    name = '<img src=x onerror="console.log(1)"><!--<script>&amp;'
    program = tmp_path / name
    program.write_bytes(build_with_markers("planted.c", "-s", mpi=one_mpi).read_bytes())
    program.chmod(0o755)
    job = record(program, flags=["--label", "</title></noscript></script>"], mpi=one_mpi)
    with opened(browser, make_page(job.folder)) as page:
        assert page.title() == page.inner_text("h1")
        assert page.title().startswith(f'{name} "</title></noscript></script>"')
        assert name in page.inner_text("#call_sites")
        assert page.locator("img").count() == 0


def test_without_scripts_it_shows_the_text_report(browser, small):
    with browser.new_context(offline=True, java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(small.as_uri())
        assert "Time by group and function" in page.inner_text("pre")


def test_a_trace_of_4096_ranks_is_small_and_can_be_read(browser):
    file = make_page(lifelike(4096, 500_000, 32))
    assert file.stat().st_size < 5_000_000
    with opened(browser, file, viewport={"width": 800, "height": 600}) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 800
        assert press(page, "time-by-rank", "End").startswith("Rank 4095:")
        assert press(page, "matrix-chart", "ArrowDown").startswith("From ranks 0-31 to ranks 0-31")
        assert press(page, "timeline", *"]" * 7, "ArrowDown", "n").startswith("rank 1: ")
        assert page.inner_text("#timeline [role=status]").endswith("32 of 4,096 rows")


def test_counters_are_drawn_over_time(browser, one_mpi):
    job = record(build("sources/traffic.c", mpi=one_mpi), mpi=one_mpi, ranks=2)
    with opened(browser, make_page(job.folder)) as page:
        names = page.locator("#counter-chart option").all_inner_texts()
        page.locator("#counter-chart select").select_option(next(n for n in names if "memory" in n))
        ends = [press(page, "counter-chart", key) for key in ["Home", "End"]]
        first, last = (float(re.findall(r"(\S+) MiB", text)[0]) for text in ends)
        assert last - first >= 63
