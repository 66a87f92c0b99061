"""The installed tree and the wheel, used as their users would."""

import re
import shutil
import zipfile

import pytest
import recording
from harness import LIBRARY, ROOT, build, one_rank_each, profile, run, tool

EXAMPLES = ROOT / "examples/markers"
PROGRAMS = ROOT / "tests/programs/markers"
# The library and the command are not built a second time.
BUILT = {"BUILT": str(LIBRARY.parent)}


def shell(script, *arguments, **keywords):
    return run("sh", "-ec", script, "sh", *arguments, preload=[], **keywords)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Moved after it was installed."""
    tool("gfortran")
    folder = tmp_path_factory.mktemp("tree")
    run("make", "-C", ROOT, "install", f"PREFIX={folder}/first place", env=BUILT, preload=[])
    return (folder / "first place").rename(folder / "moved")


def check_examples(programs, mpi):
    """One job, with a rank for each language."""
    report = profile(*one_rank_each([program] for program in programs), mpi=mpi, preload=[])
    for rank in range(len(programs)):
        (scf,), steps = report.named("scf", rank), report.named("step", rank)
        assert [step.payload for step in steps] == [{"value": 1}, {"value": 2}, {"value": 3}]
        sums = report.named("MPI_Allreduce", rank)
        assert [scf.contains(s) and s.contains(c) for s, c in zip(steps, sums)] == [True] * 3


def pkg_config(tree, package):
    env = {"PKG_CONFIG_PATH": str(tree / "lib/pkgconfig")}
    return run(tool("pkg-config"), "--cflags", "--libs", package, env=env).stdout.split()


def test_the_examples_build_through_pkg_config(tree, one_mpi):
    packages = {"steps.c": "mpinvtx", "steps.cpp": "mpinvtx", "steps.f90": "mpinvtx-fortran"}
    programs = [
        build(EXAMPLES / source, *pkg_config(tree, package), mpi=one_mpi)
        for source, package in packages.items()
    ]
    check_examples(programs, one_mpi)


def test_the_examples_build_through_cmake(tree, one_mpi, tmp_path):
    wrappers = {"C": "mpicc", "CXX": "mpicxx", "Fortran": "mpifort"}
    options = [f"-DMPI_{key}_COMPILER={one_mpi.command(name)}" for key, name in wrappers.items()]
    options += [f"-DCMAKE_PREFIX_PATH={tree}", "-DCMAKE_Fortran_COMPILER=gfortran"]
    keywords = {"env": one_mpi.environment, "preload": []}
    run(tool("cmake"), "-S", PROGRAMS, "-B", tmp_path, *options, **keywords)
    run(tool("cmake"), "--build", tmp_path, **keywords)
    check_examples([tmp_path / f"examples/steps_{name}" for name in ["c", "cpp", "f90"]], one_mpi)
    assert "[libmpinvtx.so]" in run("readelf", "-d", tmp_path / "no_markers").stdout
    for program in ["nvtx_module", "nvtx_library"]:
        assert "/moved/lib/" in run("ldd", tmp_path / program, preload=[]).stdout


def test_pkg_config_keeps_the_library_in_a_program_with_no_markers(tree, one_mpi):
    program = build("sums.c", "-Wl,--as-needed", *pkg_config(tree, "mpinvtx"), mpi=one_mpi)
    assert profile(program, mpi=one_mpi, preload=[]).counts()["MPI_Allreduce"] > 0


def test_the_nvtx_module_is_found_only_when_asked_for(tree):
    source = PROGRAMS / "openmp.f90"
    with pytest.raises(RuntimeError, match=r"nvtx\.mod"):
        build(source, *pkg_config(tree, "mpinvtx-fortran"))
    report = profile(build(source, *pkg_config(tree, "mpinvtx-nvtx")), preload=[])
    assert len(report.named("x" * 300)) == 8000
    assert not list((tree / "lib").glob("libnvToolsExt*"))


def nvtools(tree):
    folder = tree / "lib/mpinvtx/nvtx"
    return [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lnvToolsExt"]


def test_a_code_that_binds_nvtx_itself_links_with_no_cuda(tree, one_mpi):
    program = build(PROGRAMS / "bound_nvtx.f90", *nvtools(tree), mpi=one_mpi)
    report = profile(program, mpi=one_mpi, ranks=2, trace="mpi,nvtx", inside=True, preload=[])
    _, scf, fourwf, barrier, _ = report.named(rank=1)
    assert (scf.name, fourwf.name, barrier.name) == ("SCF", "FOURWF", "MPI_Barrier")
    assert scf.contains(fourwf)
    assert fourwf.contains(barrier)
    assert (fourwf.color, fourwf.payload) == (0xFFFF8000, {})


def test_the_ranges_of_such_a_code_are_recorded(tree, one_mpi):
    program = build(PROGRAMS / "bound_nvtx.f90", *nvtools(tree), mpi=one_mpi)
    result = recording.report(run(program, mpi=one_mpi, env=recording.PROFILE, preload=[]))
    assert [recording.function(result, name)["calls"] for name in ["SCF", "FOURWF"]] == [1, 1]


def test_the_stand_in_leaves_a_cuda_runtime_its_calls(tree, one_mpi):
    cuda = build(PROGRAMS / "cudart.c", name="libcudart.so")
    flags = [*nvtools(tree), "-Wl,--no-as-needed", cuda]
    job = run(build(PROGRAMS / "bound_nvtx.f90", *flags, mpi=one_mpi), mpi=one_mpi, preload=[])
    assert job.stdout == "CUDA stops\nCUDA starts\n"


def test_the_stand_in_takes_the_calls_that_nvidia_declares(tree):
    headers = [f"-I{tool('nsys').parent}/nvtx/include", "-DNVTX_NO_IMPL"]
    report = profile(build(PROGRAMS / "linked_nvtx.c", *headers, *nvtools(tree)), preload=[])
    assert [event.name for event in report.ranges] == ["started", "solver:sweep", "plain", "plain"]
    assert [event.name for event in report.marks] == ["wide Ψ", "between"]
    _, sweep, _, rest = report.ranges
    assert (sweep.payload, sweep.thread) == ({"value": -3}, "main")
    assert not sweep.contains(report.marks[1])
    assert rest.contains(report.marks[1])


def test_env_quotes_its_paths_and_adds_no_empty_entry(tree, tmp_path):
    odd = shutil.copytree(tree, tmp_path / "it's $(odd) here", symlinks=True)
    script = 'eval "$("$1" env --nvtx)"; echo "$LD_LIBRARY_PATH"; echo "$CPATH"'
    job = shell(script, odd / "bin/mpinvtx", env={"LD_LIBRARY_PATH": "", "CPATH": "/theirs"})
    assert job.stdout == f"{odd}/lib/mpinvtx/nvtx:{odd}/lib\n{odd}/include:/theirs\n"


def test_the_modulefile_sets_what_env_sets(tree):
    show = "; env | grep -E '^[A-Z_]*PATH=' | grep -v ^MODULEPATH | grep -F \"$1\" | cut -d: -f1"
    loaded = shell(
        '. "$2"; module use "$1/share/modulefiles"; module load mpinvtx' + show,
        tree,
        tool("modules"),
    )
    assert loaded.lines == shell('eval "$("$1/bin/mpinvtx" env)"' + show, tree).lines
    assert len(loaded.lines) == 6


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the working tree as it stands."""
    folder = tmp_path_factory.mktemp("repository")
    script = """git ls-files -coz --exclude-standard |
        tar c --null --ignore-failed-read -T - | tar xC "$1"
        cd "$1"; git init -q; git add .; git -c user.name=test -c user.email=test commit -qm test"""
    shell(script, folder, folder=ROOT)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_installs_a_tree_that_runs_the_main_job(source, repository, one_mpi, tmp_path):
    pip = [tool("hatchling"), "--disable-pip-version-check", "--no-cache-dir"]
    offline = ["--no-build-isolation", "--no-index"]
    package = f"git+file://{repository}"
    if source == "wheel":
        tools = tool("old-glibc").parents[2]
        run("make", "-C", repository, "wheel", f"TOOLS={tools}", env=BUILT, preload=[])
        (package,) = repository.glob("target/wheel/*.whl")
        assert re.fullmatch(r"mpinvtx-[\d.]+-py3-none-manylinux_2_\d+_\w+\.whl", package.name)
        with zipfile.ZipFile(package) as wheel:
            assert any(name.endswith("/mpinvtx.mod") for name in wheel.namelist())
            (stand_in,) = [name for name in wheel.namelist() if name.endswith("Ext.so.1")]
            assert bytes(tools) not in wheel.read(stand_in)
    run(*pip, "install", *offline, "--prefix", tmp_path / "home", package, env=BUILT, preload=[])

    script = 'variables=$("$1" env); eval "$variables"; shift; LD_PRELOAD=libmpinvtx.so "$@"'
    around = ["sh", "-ec", script, "sh", tmp_path / "home/bin/mpinvtx"]
    program = build("sums.c", mpi=one_mpi)
    report = profile(program, mpi=one_mpi, ranks=2, inside=True, around=around, preload=[])
    assert report.counts(0)["MPI_Allreduce"] == report.counts(1)["MPI_Allreduce"] > 0
    assert "cannot be preloaded" not in report.job.stderr


def test_every_command_has_a_man_page_and_is_completed(tree):
    commands = re.findall(r"^  (\w+)  ", run(tree / "bin/mpinvtx", "--help").stdout, re.MULTILINE)
    pages = {page.stem: page.read_text() for page in (tree / "share/man/man1").iterdir()}
    assert set(pages) == {"mpinvtx"} | {f"mpinvtx-{name}" for name in commands if name != "help"}
    assert "MPINVTX_RECORD" in pages["mpinvtx-run"]

    def completed(*words):
        script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _mpinvtx mpinvtx "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
        file = tree / "share/bash-completion/completions/mpinvtx"
        return set(run("bash", "-c", script, file, "mpinvtx", *words).stdout.split())

    assert completed("") == {*commands, "-h", "--help", "-V", "--version"}
    assert completed("report", "--format", "h") == {"html"}
