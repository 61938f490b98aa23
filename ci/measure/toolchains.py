"""Run the scenarios over a sample of toolchains, and the unit tests over each Python.

    python3 ci/measure/toolchains.py                                   # every row
    python3 ci/measure/toolchains.py cmake4.5 --case 'core/*'          # one row, some cases
    python3 ci/measure/toolchains.py 'python*' --tests parsers.test_json

Prints Markdown tables on stdout, and progress and failures on stderr. A CMake or Ninja that is not
on PATH in the wanted version is installed with pip into the cache directory. The row gcc15 takes
its tools from conda-forge, with micromamba. The row libc++ needs that library. Both build Debian's
GoogleTest anew. Other compilers and the Pythons must be there; pyenv's are found.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cmake_project import REPOSITORY, Failure, run, run_script

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "diff2test-ci")
GOOGLETEST = "/usr/src/googletest"  # from Debian's libgtest-dev


class Toolchain(NamedTuple):
    cmake: str
    ninja: str
    cc: str
    cxx: str
    conda: Sequence[str] = ()  # packages that come first on PATH, and for `find_package`
    flags: str = ""  # for C++, which GoogleTest must then be built with too


NEW_PACKAGES = "gcc=15", "gxx=15", "cmake=4.4", "strace=7", "catch2=3"

# The first four have each pairing of a Ninja with a compiler. Every row also runs under Make.
TOOLCHAINS = {
    "cmake3.20": Toolchain("3.20", "1.11", "gcc", "g++"),
    "cmake3.25": Toolchain("3.25", "1.13", "clang", "clang++"),
    "cmake3.31": Toolchain("3.31", "1.11", "clang", "clang++"),
    "cmake4.5": Toolchain("4.5", "1.13", "gcc", "g++"),
    "gcc15": Toolchain("4.4", "1.11", "gcc", "g++", conda=NEW_PACKAGES),
    "libc++": Toolchain("3.25", "1.11", "clang", "clang++", flags="-stdlib=libc++"),
}
PYTHONS = {f"python3.{minor}": f"3.{minor}" for minor in range(9, 15)}
SCENARIO_COLUMNS = ("CMake", "Ninja", "Compiler", "Passed", "Missed", "Other failures", "Invalid")
PYTHON_COLUMNS = ("Python", "Passed", "Failed", "Skipped")
SUMMARY = re.compile(r"^(\d+) passed, (\d+) failed(?:, (\d+) skipped)?\n\Z", re.MULTILINE)
VERDICT = re.compile(r"^(ok|MISS|WIDE|WRONG EXIT|CRASH|INVALID) +\S+ \[", re.MULTILINE)


class Row(NamedTuple):
    cells: Sequence[object]
    ok: bool


class Tally(NamedTuple):
    passed: int
    failed: int
    skipped: int = 0


def version_of(program: str | Path) -> str:
    """The first x.y.z that `program --version` prints, or nothing if it does not run."""
    try:
        match = re.search(r"\d+\.\d+\.\d+", run(program, "--version").stdout)
    except Failure:
        return ""
    return match[0] if match else ""


def first_with_version(candidates: Sequence[str | Path | None], version: str) -> Path | None:
    found = (Path(c) for c in candidates if c and version_of(c).startswith(f"{version}."))
    return next(found, None)


def find_python(version: str) -> Path | None:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    installed = sorted(pyenv.glob(f"versions/{version}.*/bin/python3"))
    candidates = [sys.executable, *installed, shutil.which(f"python{version}")]
    return first_with_version(candidates, version)


def find_or_install(name: str, version: str, cache: Path) -> Path:
    """CMake or Ninja in the given version: from PATH, from the cache, or newly installed there."""
    home = cache / f"{name}{version}"
    candidates = [shutil.which(name), home / name / "data" / "bin" / name, home / "bin" / name]
    if found := first_with_version(candidates, version):
        return found
    print(f"installing {name} {version} into {home}", file=sys.stderr)
    options = ("--upgrade", "--only-binary", ":all:", "--target", str(home))
    run(sys.executable, "-m", "pip", "install", *options, f"{name}=={version}.*")
    if found := first_with_version(candidates, version):
        return found
    raise Failure(f"pip left no working {name} {version} in {home}")


def environment(toolchain: Toolchain, cache: Path) -> dict[str, str]:
    """The variables under which a build uses this toolchain."""
    if toolchain.conda:
        return with_googletest(cache / "conda", conda_environment(toolchain, cache / "conda"))
    wanted = {"cmake": toolchain.cmake, "ninja": toolchain.ninja}
    programs = {name: find_or_install(name, version, cache) for name, version in wanted.items()}
    cached = [str(program.parent) for program in programs.values() if cache in program.parents]
    path = os.pathsep.join([*cached, os.environ.get("PATH", os.defpath)])
    for compiler in (toolchain.cc, toolchain.cxx):
        if not version_of(compiler):
            raise Failure(f"{compiler} is not installed")
    env = {"PATH": path, "CC": toolchain.cc, "CXX": toolchain.cxx}
    if toolchain.flags:
        return with_googletest(cache / "googletest", {**env, "CXXFLAGS": toolchain.flags})
    return env


def conda_environment(toolchain: Toolchain, prefix: Path) -> dict[str, str]:
    if not (prefix / "bin" / toolchain.cxx).exists():
        run("micromamba", "create", "--yes", "-p", prefix, "-c", "conda-forge", *toolchain.conda)
    path = os.pathsep.join([str(prefix / "bin"), os.environ.get("PATH", os.defpath)])
    return {"PATH": path, "CC": toolchain.cc, "CXX": toolchain.cxx}


def with_googletest(prefix: Path, env: dict[str, str]) -> dict[str, str]:
    """The same variables, and one that finds a GoogleTest which was built under them."""
    if not (prefix / "include" / "gtest").exists():
        build = prefix / "googletest-build"
        run("cmake", "-S", GOOGLETEST, "-B", build, f"-DCMAKE_INSTALL_PREFIX={prefix}", env=env)
        run("cmake", "--build", build, "--target", "install", env=env)
    return {**env, "CMAKE_PREFIX_PATH": str(prefix)}


def scenario_tally(output: str, status: int) -> Tally:
    """Count a run of the scenarios. One that ends badly or early has at least one failure."""
    summary = SUMMARY.search(output)
    passed, failed, skipped = map(int, summary.groups("0")) if summary else (0, 1, 0)
    return Tally(passed, max(failed, 1) if status else failed, skipped)


def scenario_row(toolchain: Toolchain, args: argparse.Namespace) -> Row:
    env = environment(toolchain, args.cache.resolve())
    script = REPOSITORY / "ci" / "scenarios.py"
    done = run(sys.executable, script, *args.case, "-j", str(args.jobs), env=env, check=False)
    verdicts = Counter(VERDICT.findall(done.stdout))
    if not SUMMARY.search(done.stdout):
        raise Failure(f"the scenarios did not finish: {done.stderr.strip()[-1000:]}")
    print(re.sub(r"(?m)^ok .*\n", "", done.stdout), end="", file=sys.stderr)
    cmake, ninja, cc = (
        version_of(shutil.which(name, path=env["PATH"]) or name)
        for name in ("cmake", "ninja", toolchain.cc)
    )
    passed, missed, invalid = (verdicts.pop(verdict, 0) for verdict in ("ok", "MISS", "INVALID"))
    others = sum(verdicts.values())
    cells = (
        cmake,
        ninja,
        f"{toolchain.cc} {cc} {toolchain.flags}",
        passed,
        missed,
        others,
        invalid,
    )
    return Row(cells, ok=passed > 0 and missed + others == 0)


def unittest_tally(output: str, status: int) -> Tally:
    """Count a unittest run. One that ends badly, or runs nothing, has at least one failure."""
    summaries = re.findall(r"^Ran (\d+) tests? in .*\n\n(.*)", output, re.MULTILINE)
    ran, outcome = summaries[-1] if summaries else ("0", "")
    skipped = sum(map(int, re.findall(r"skipped=(\d+)", outcome)))
    # The summary counts each failed subtest, so count the tests that the reports name.
    failed = len(set(re.findall(r"^={70}\n(?:FAIL|ERROR): (\S+ \S+)", output, re.MULTILINE)))
    failed = max(failed, 1) if status or ran == "0" else 0
    return Tally(max(int(ran) - failed - skipped, 0), failed, skipped)


def python_row(version: str, args: argparse.Namespace) -> Row:
    python = find_python(version)
    if not python:
        raise Failure(f"Python {version} is neither on PATH nor installed by pyenv")
    done = run(python, "tests/run.py", *args.tests, cwd=REPOSITORY, env={"CI": "true"}, check=False)
    tally = unittest_tally(done.stdout, done.returncode)
    if tally.failed:
        print(done.stdout + done.stderr, end="", file=sys.stderr)
    return Row((version_of(python), *tally), ok=not tally.failed)


def run_row(name: str, args: argparse.Namespace) -> Row:
    """A row that cannot run says so in the table, and fails without ending the others."""
    print(f"== {name}", file=sys.stderr)
    try:
        if name in TOOLCHAINS:
            return scenario_row(TOOLCHAINS[name], args)
        return python_row(PYTHONS[name], args)
    except Failure as failure:
        print(failure, file=sys.stderr)
        return Row((name, "not run"), ok=False)


def print_table(columns: Sequence[str], rows: Sequence[Row]) -> None:
    for cells in (columns, ["---"] * len(columns), *(row.cells for row in rows)):
        padding = [""] * (len(columns) - len(cells))
        print("|", " | ".join(map(str, [*cells, *padding])), "|")
    print(flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="An invalid case is one that does not build, or does not break the tests that it "
        "should, on that toolchain.\nIt says nothing about diff2test, so it is counted apart and "
        "does not fail the row.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    names, add = [*TOOLCHAINS, *PYTHONS], parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"{', '.join(names)}; globs work; default: all")
    add("--case", action="append", default=[], metavar="GLOB", help="only these scenarios")
    add("--tests", nargs=1, default=[], metavar="PREFIX", help="only the tests that start so")
    add("--cache", type=Path, default=CACHE, metavar="DIR", help="default: %(default)s")
    add("-j", "--jobs", type=int, default=os.cpu_count() or 1, help="scenarios to run at once")
    args = parser.parse_args()
    for glob in args.rows:
        if not any(fnmatch(name, glob) for name in names):
            parser.error(f"no row matches {glob}; the rows are {', '.join(names)}")
    args.rows = [name for name in names if any(fnmatch(name, g) for g in args.rows or ["*"])]
    return args


def main() -> int:
    args = parse_arguments()
    ok = True
    for columns, names in ((SCENARIO_COLUMNS, TOOLCHAINS), (PYTHON_COLUMNS, PYTHONS)):
        if rows := [run_row(name, args) for name in args.rows if name in names]:
            print_table(columns, rows)
            ok &= all(row.ok for row in rows)
    return 0 if ok else 1


if __name__ == "__main__":
    run_script(main)
