"""Prove that no command of diff2test starts a process or opens a socket.

Builds fixtures/basic, then runs every command and every format under an audit hook. The hook ends
the process on the spot, so that no `except` in the product can hide the attempt. The commands and
formats are taken from the product's own lists, so a new one cannot go unwatched.
"""

from __future__ import annotations

import argparse
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cmake_project import BASIC, GENERATORS, TOOL, Failure, Project, run, run_script

CAUGHT = 99  # no exit status of the product
GUARD = f"""
import os, runpy, sys

EVENTS = ("subprocess.", "os.system", "os.exec", "os.fork", "os.spawn", "os.posix_spawn",
          "os.startfile", "pty.spawn", "_winapi.CreateProcess", "socket.", "ctypes.")

def hook(event, arguments):
    # _posixsubprocess starts processes without raising an event, so watch for its import.
    if event == "import" and arguments[0] == "_posixsubprocess":
        event = "subprocess.import"
    if event.startswith(EVENTS):
        os.write(2, b"\\n" + event.encode())
        os._exit({CAUGHT})

del sys.argv[0]
sys.addaudithook(hook)
runpy.run_path(sys.argv[0], run_name="__main__")
"""
CHANGE = "include/alpha.hpp\n"


class Call(NamedTuple):
    """A command line, and the exit status that shows it took the path that it is here for."""

    argv: Sequence[str]
    status: int = 0
    stdin: str = CHANGE
    recording: str = ""  # the directory whose run.sh is run afterwards, as a user would


def call(line: str, status: int = 0, stdin: str = CHANGE) -> Call:
    return Call(shlex.split(line), status, stdin)


def choices(tool: Path, *argv: str) -> list[str]:
    """The words that may follow `argv`, as the product lists them when it is given another."""
    complaint = run(sys.executable, tool, *argv, "?", check=False).stderr
    match = re.search(r"\(choose from (.+?)\)", complaint)
    if not match:
        raise Failure(
            f"cannot tell what may follow {shlex.join(['diff2test', *argv])}: {complaint}"
        )
    return re.findall(r"[\w-]+", match[1])


def in_every_format(tool: Path, one: Call) -> Iterator[Call]:
    for name in choices(tool, one.argv[0], "--format"):
        yield one._replace(argv=[*one.argv, "--format", name])


def calls(tool: Path) -> Iterator[Call]:
    """What to run beside `source` and `build`. A call may read what an earlier one wrote."""
    tree = "source --build build"
    audit = "audit --selection selection.json --junit junit.xml"
    yield call("--help")
    yield call("--version")
    yield call("prepare another-build")
    yield call(f"snapshot {tree} --output snapshot")
    yield call(f"analyze {tree} --format json --output selection.json --verbose")
    yield call(f"{audit} --baseline junit.xml --selected-run junit.xml --ledger ledger")
    yield call(f"analyze {tree} --base snapshot --explain")
    yield call(f"analyze {tree} --base snapshot --before-build --format targets")
    yield call(f"record {tree} --output recording")._replace(recording="recording")
    yield call(f"snapshot {tree} --recording recording --output recorded")
    yield call(f"analyze {tree} --base recorded --explain")
    yield call(f"doctor {tree} --base recorded")
    yield call(f"analyze {tree} --history ledger --shard 1/2")
    yield call("job main -- -j 2")
    job = "--stage=main --level=functions --build=build --state=state --report=report"
    for name in ("prepare", "select", "build-environment"):
        yield call(f"step {name} {job}")
    yield call(f"step record {job}")._replace(recording="build/diff2test-trace")
    yield call(f"step finish {job} --recording build/diff2test-trace")
    yield call(f"step select {job} --stage=skip --change=change --picks-by-number=-I")
    yield call(f"step check-order {job}", 75)  # The calls above have written files, as tests might.
    for name in ("plan-cases", "split", "find-tests", "seal"):
        yield call(f"step {name} {job}")
    yield call("join --into joined state state")
    yield call(f"analyze {tree}", 10, stdin="unknown.txt\n")
    yield call(f"analyze {tree} --ctest-info missing.json", 11)
    yield call("analyze --no-such-option", 64)
    yield call("audit --selection junit.xml --junit junit.xml", 65)
    for line in (f"analyze {tree} --explain", f"doctor {tree}", audit, "history ledger"):
        yield from in_every_format(tool, call(line))


def unwatched(tool: Path, planned: Sequence[Call]) -> Iterator[str]:
    for command in sorted(set(choices(tool)) - {one.argv[0] for one in planned}):
        yield f"diff2test {command}: never run; add it to ci/proofs/no_spawn.py"


def trace_tests(recording: Path, *options: str) -> None:
    """Run the script that `record` wrote. Without a trace, little of a recording is read."""
    done = run("sh", recording / "run.sh", *options, check=False)
    if not (recording / "trace").exists():
        raise Failure(f"{recording}/run.sh left no trace; this needs strace\n{done.stderr}")


def violations(project: Project, planned: Sequence[Call]) -> Iterator[str]:
    """Make each call under the hook, in a project that `Project.copy_of` laid out."""
    scratch = project.source_dir.parent
    project.ctest(junit=scratch / "junit.xml")
    for argv, status, stdin, recording in planned:
        guarded = (sys.executable, "-I", "-S", "-c", GUARD, str(project.tool))
        done = run(*guarded, *argv, cwd=scratch, stdin=stdin, check=False)
        line, last = shlex.join(["diff2test", *argv]), done.stderr.strip().rpartition("\n")[2]
        if done.returncode == CAUGHT:
            yield f"{line}: raised the audit event {last}"
        elif done.returncode != status:
            yield f"{line}: exited {done.returncode}, not {status}: {last}"
        elif recording:
            trace_tests(scratch / recording)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, default=TOOL, help="default: diff2test.py")
    tool = parser.parse_args().tool.resolve()
    planned = list(calls(tool))
    found = list(unwatched(tool, planned))
    for generator in GENERATORS.values():
        with tempfile.TemporaryDirectory(prefix="diff2test-no-spawn-") as scratch:
            project = Project.copy_of(BASIC, Path(scratch), generator, tool=tool)
            project.set_up()
            found += [f"{violation} [{generator}]" for violation in violations(project, planned)]
    print(*found, sep="\n", end="\n" if found else "")
    print(f"no_spawn: {len(found)} violations in {len(planned) * len(GENERATORS)} runs")
    return 1 if found else 0


if __name__ == "__main__":
    run_script(main)
