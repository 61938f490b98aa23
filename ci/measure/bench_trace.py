"""Record a real suite of scripts, and lengthen its log by repeating the tests; for bench.py."""

from __future__ import annotations

import re
from itertools import count
from pathlib import Path

from cmake_project import Failure, Project, run

TESTS, FILES = 100, 20  # each test has that many files of its own
SUITE = """\
cmake_minimum_required(VERSION 3.20)
project(traced C)
enable_testing()
add_executable(program program.c)
foreach(case RANGE 1 {tests})
  add_test(NAME case${{case}} COMMAND sh ${{CMAKE_SOURCE_DIR}}/case.sh ${{case}})
endforeach()
"""
CASE = """\
set -e
data=$(dirname "$0")/data/$1
test ! -e "$data/local.ini"
./program
cat "$data"/* | sort >"case$1.out"
cmp "case$1.out" "$data/1.txt"
rm "case$1.out"
"""
# What differs from one run of a test to the next: pids, the numbers of pipes, and addresses.
VARYING = re.compile(
    r"((?:^|(?<== )|(?<=si_pid=)|(?<=wait4\())\d+\b|(?<=pipe:\[)\d+|\b0x[0-9a-f]{12}\b)",
    re.MULTILINE,
)
MAX_PID = 1 << 22


def record_suite(top: Path, tool: Path) -> tuple[Project, Path]:
    """A built project, and the directory with the recording of its tests, run two at a time."""
    project, recording = Project(top / "source", top / "build", tool=tool), top / "recording"
    files = {
        "CMakeLists.txt": SUITE.format(tests=TESTS),
        "program.c": "int main(void) { return 0; }\n",
        "case.sh": CASE,
        **{f"data/{t + 1}/{n}.txt": "" for t in range(TESTS) for n in range(FILES)},
    }
    for name, text in files.items():
        (project.source_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (project.source_dir / name).write_text(text, encoding="utf-8")
    project.set_up()
    project.diff2test("record", "--output", recording, check=True)
    done = run("sh", recording / "run.sh", "-j2")
    if not (recording / "trace").exists():
        raise Failure(f"the row `trace` needs strace\n{done.stderr}")
    return project, recording


class Log:
    """A real log in three parts: before the first test, the tests, and after the last."""

    def __init__(self, path: Path) -> None:
        lines = path.read_text(encoding="latin-1").splitlines(keepends=True)
        pids = [line.partition(" ")[0] for line in lines]
        start = next(n for n, line in enumerate(lines) if re.match(r"\d+ +(clone|v?fork)", line))
        end = max(n for n, pid in enumerate(pids) if pid != pids[0]) + 1
        end += " resumed>" in lines[end]  # CTest's own last call must be whole too.
        self.path, self.ctest, self.children = path, pids[0], sorted(set(pids) - {pids[0]})
        self.head, self.tail = "".join(lines[:start]), "".join(lines[end:])
        self.pieces = VARYING.split("".join(lines[start:end]))

    def lengthen(self, size: int) -> int:
        """Write the log again with at least `size` bytes, and say how many it has."""
        pieces, values = list(self.pieces), self.pieces[1::2]
        pids = filter(self.ctest.__ne__, (str(300 + n % (MAX_PID - 300)) for n in count()))
        addresses = {value: int(value, 16) for value in values if value.startswith("0x")}
        texts = zip(self.pieces[::2], values)
        pipes = {value: int(value) for text, value in texts if text.endswith("pipe:[")}
        with self.path.open("w", encoding="latin-1") as file:
            written, repeat = file.write(self.head), 0
            while written < size:
                repeat += 1
                new = {old: hex(number ^ repeat << 12) for old, number in addresses.items()}
                new.update((old, str(number + repeat * 10**5)) for old, number in pipes.items())
                new.update(zip(self.children, pids))
                pieces[1::2] = map(new.get, values, values)
                written += file.write("".join(pieces))
            return written + file.write(self.tail)
