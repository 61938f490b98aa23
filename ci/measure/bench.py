#!/usr/bin/env python3
"""Measure diff2test against its peers, and hold each ratio to its target.

    ci/measure/bench.py --trees DIR                          # every row
    ci/measure/bench.py --trees DIR --rows ninja-small json  # only these
    ci/measure/bench.py --rows real --real SOURCE BUILD library/aes.c
    ci/measure/bench.py --rows job --job SOURCE '-DWITH_TESTS=ON -- -j 2'
    ci/measure/bench.py --rows trace --trace-size 1000       # logs of 100 MB and of 1 GB

Commands run in turn on the same tree, every answer is checked, and each figure is a median.
diff2test runs as installed: a compiled module in a clean environment of this Python. The trees
are DIR/big-GENERATOR-UNITS. One that is missing is generated; one that is there is only read.
The exit status is 1 if an answer is wrong or a "must" is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cmake_project import BASIC, TOOL, Failure, Project, run, run_script
from measure.bench_functions import change_one_function, megabytes, record_cases
from measure.bench_inputs import built_project, list_of_names, long_literal, write_ledger
from measure.bench_timing import Command, Cost, in_turn, install
from measure.bench_trace import Log, record_suite

MAKE_TREE = Path(__file__).resolve().with_name("make_tree.py")
PEERS = Path(__file__).resolve().with_name("bench_peers.py")
HEADER = """\
| Measurement | diff2test | Peer | Ratio | Must | Aim | Result |
|---|--:|--:|--:|--:|--:|---|"""
MEGABYTE = 10**6 / 2**20  # in mebibytes
TRACE_MUST, TRACE_AIM = 20, 25  # megabytes for a second of CPU
MANY_TESTS = """\
cmake_minimum_required(VERSION 3.20)
project(many C)
enable_testing()
foreach(program RANGE 1 {programs})
  add_executable(p${{program}} p${{program}}.c)
  foreach(case RANGE 1 {cases})
    add_test(NAME p${{program}}.case${{case}} COMMAND p${{program}} --case=${{case}})
  endforeach()
endforeach()
"""


@dataclass(frozen=True)
class Row:
    """One ratio. Without a `must` it is only reported."""

    title: str
    ours: Cost
    peer: Cost
    must: float = 0
    aim: float = 0
    of_memory: bool = False

    @property
    def ratio(self) -> float:
        if self.of_memory:
            return self.ours.mebibytes / self.peer.mebibytes
        return self.ours.seconds / max(self.peer.seconds, 1e-6)

    @property
    def is_missed(self) -> bool:
        return 0 < self.must < self.ratio

    def __str__(self) -> str:
        result = "MISSED" if self.is_missed else "aim met" if self.ratio <= self.aim else "must met"
        targets = [f"{self.must:g}", f"{self.aim:.2g}", result] if self.must else ["", "", ""]
        cells = [self.title, self.ours, self.peer, f"{self.ratio:.2f}", *targets]
        return f"| {' | '.join(map(str, cells))} |"


@dataclass(frozen=True)
class Tree:
    source: Path
    build: Path

    def case(self, name: str = "mid-header") -> tuple[str, list[str]]:
        """A changed path of a generated tree, and the tests that it must select."""
        path = self.source.parent / "expected.json"
        try:
            case = json.loads(path.read_text(encoding="utf-8"))[name]
            return case["changed"], case["tests"]
        except (ValueError, KeyError):
            raise Failure(f"{path} has no case {name}; generate the tree again") from None

    def hashed_files(self) -> list[Path]:
        """The sources and the artifacts: the least that a snapshot reads."""
        found = [*self.source.rglob("*"), *self.build.glob("bin/*"), *self.build.glob("libs/*/*.a")]
        return sorted(path for path in found if path.is_file())


def prints(lines: list[str]) -> Callable[[str], bool]:
    return lambda output: output.splitlines() == lines


def prints_something(output: str) -> bool:
    return bool(output.strip())


class Bench:
    """The commands to measure. A group of them runs once, however many rows use it."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.small, self.large = options.units
        self.tool = Path(shutil.copy(options.tool, scratch / "lone-diff2test.py"))
        self.python, self.command = install(self.tool, scratch / "venv")

    def tree(self, generator: str, units: int) -> Tree:
        if not self.options.trees:
            raise Failure("this row needs --trees DIR, a directory for the generated trees")
        top = self.options.trees.resolve() / f"big-{generator}-{units}"
        if not (top / "expected.json").exists():
            print(f"generating {top}", file=sys.stderr, flush=True)
            run(
                sys.executable,
                MAKE_TREE,
                f"--units={units}",
                "--generator",
                generator,
                "--out",
                top,
            )
        return Tree(top / "src", top / "build")

    def small_tree(self, name: str, code: str = "", files: Sequence[str] = ()) -> Tree:
        project = built_project(self.scratch / name, self.tool, code, dict.fromkeys(files, ""))
        return Tree(project.source_dir, project.build_dir)

    def measure(self, *commands: Command, rounds: int = 3) -> list[Cost]:
        return in_turn(commands, self.options.rounds or rounds)

    def product(self, command: str, tree: Tree, *options: str | Path) -> list[str | Path]:
        return [self.python, self.command, command, tree.source, "--build", tree.build, *options]

    def analyze(self, tree: Tree, changed: str, tests: list[str], *options: str | Path) -> Command:
        argv = self.product("analyze", tree, "--format", "names", *options)
        return Command(argv, prints(tests), changed + "\n")

    def mid_header(self, tree: Tree) -> Command:
        return self.analyze(tree, *tree.case())

    def no_op(self, tree: Tree) -> Command:
        return Command(["ninja", "-C", tree.build, "-n"], lambda output: "no work to do" in output)

    def deps_loop(self, tree: Tree) -> Command:
        """With -n, Ninja never compacts its logs."""
        changed, tests = tree.case()
        modules = {name.partition(".")[0] for name in tests}

        def is_right(output: str) -> bool:
            found = {line.split("/")[1] for line in output.splitlines()}
            return bool(found) and found <= modules

        dump = shlex.join(["ninja", "-C", str(tree.build), "-n", "-t", "deps"])
        loop = shlex.join(map(str, [self.python, PEERS, "deps", tree.source / changed]))
        return Command(["sh", "-c", f"{dump} | {loop}"], is_right)

    def plain_script(self, tree: Tree, changed: str, is_right: Callable[[str], bool]) -> Command:
        return Command([self.python, PEERS, "plain", tree.build], is_right, changed + "\n")

    def parsers(self, tree: Tree) -> list[Cost]:
        Command([self.python, PEERS, "agree", tree.build], prints([])).measure()
        argvs = ([self.python, PEERS, name, tree.build] for name in ("diff2test", "json"))
        commands = [Command(list(argv), prints_something, times_itself=True) for argv in argvs]
        return self.measure(*commands)

    @cached_property
    def against_no_op(self) -> list[Cost]:
        tree = self.tree("ninja", self.large)
        return self.measure(self.mid_header(tree), self.no_op(tree), rounds=9)


def ninja_large(bench: Bench) -> Iterator[Row]:
    ours, peer = bench.against_no_op
    yield Row(f"CPU against `ninja -n`, {bench.large:,} units", ours, peer, 2.5, 1.5)


def ninja_small(bench: Bench) -> Iterator[Row]:
    tree = bench.tree("ninja", bench.small)
    ours, peer = bench.measure(bench.mid_header(tree), bench.no_op(tree), rounds=9)
    yield Row(f"CPU against `ninja -n`, {bench.small:,} units", ours, peer)


def deps(bench: Bench) -> Iterator[Row]:
    tree = bench.tree("ninja", bench.large)
    ours, peer = bench.measure(bench.mid_header(tree), bench.deps_loop(tree))
    yield Row("CPU against `ninja -t deps` piped to a Python loop", ours, peer)


def make(bench: Bench) -> Iterator[Row]:
    tree = bench.tree("make", bench.large)
    changed, tests = tree.case()
    script = bench.plain_script(tree, changed, prints(tests))
    ours, peer = bench.measure(bench.mid_header(tree), script)
    yield Row("Makefiles: CPU against a `json.load` and `split` script", ours, peer, 1.0, 0.5)


def memory(bench: Bench) -> Iterator[Row]:
    ours, peer = bench.against_no_op
    title = f"Peak memory against `ninja -n`, {bench.large:,} units"
    yield Row(title, ours, peer, 0.75, 0.5, of_memory=True)


def parse_json(bench: Bench) -> Iterator[Row]:
    ours, peer = bench.parsers(bench.tree("ninja", bench.large))
    yield Row("`parse_json` against `json.loads`, on File API replies", ours, peer, 3, 2)


def snapshot(bench: Bench) -> Iterator[Row]:
    """The tree is not edited, so its artifacts equal the base's and no test is selected."""
    tree, base = bench.tree("ninja", bench.large), bench.scratch / "base.snapshot"
    files = tree.hashed_files()
    recording, comparing, plain, hashing = bench.measure(
        Command(bench.product("snapshot", tree, "--output", base), lambda _: base.exists()),
        bench.analyze(tree, tree.case()[0], [], "--base", base),
        bench.mid_header(tree),
        Command(
            ["xargs", "-0", "sha256sum"],
            lambda output: len(output.splitlines()) == len(files),
            "".join(f"{path}\0" for path in files),
        ),
    )
    peer = Cost(plain.seconds + hashing.seconds, max(plain.mebibytes, hashing.mebibytes))
    yield Row("`analyze --base` against `analyze` plus `sha256sum`", comparing, peer, 2, 1.3)
    yield Row("`snapshot` against `analyze` plus `sha256sum`", recording, peer, 2, 1.3)


def scaling(bench: Bench) -> Iterator[Row]:
    growth = bench.large / bench.small
    for generator in ("ninja", "make"):
        trees = [bench.tree(generator, units) for units in (bench.large, bench.small)]
        large, small = bench.measure(*map(bench.mid_header, trees))
        title = f"{growth:g} times the units, in CPU ({generator})"
        yield Row(title, large, small, 1.2 * growth, growth)


def many_paths(bench: Bench) -> Iterator[Row]:
    """Both generators' trees hold the same project, so the plain script gives the answer."""
    tree, twin = bench.tree("ninja", bench.large), bench.tree("make", bench.large)
    sources = sorted(str(path.relative_to(tree.source)) for path in tree.source.rglob("*.cpp"))
    paths = sources[-5000:]
    changed = "\n".join(paths)
    tests = run(bench.python, PEERS, "plain", twin.build, stdin=changed).stdout.splitlines()
    ours, peer = bench.measure(bench.analyze(tree, changed, tests), bench.mid_header(tree))
    yield Row(f"{len(paths):,} changed paths against one", ours, peer)


def explain(bench: Bench) -> Iterator[Row]:
    tree = bench.tree("ninja", bench.large)
    changed, tests = tree.case("root-header")
    argv = bench.product("analyze", tree, "--explain")
    explaining = Command(argv, lambda output: set(tests) <= set(output.split()), changed + "\n")
    ours, peer = bench.measure(explaining, bench.mid_header(tree))
    yield Row(f"`--explain` for all {len(tests):,} tests against a plain run", ours, peer)


def many_tests(bench: Bench) -> Iterator[Row]:
    programs, cases = 50, max(bench.options.tests // 50, 1)
    tree = Tree(bench.scratch / "many" / "source", bench.scratch / "many" / "build")
    tree.source.mkdir(parents=True)
    script = MANY_TESTS.format(programs=programs, cases=cases)
    (tree.source / "CMakeLists.txt").write_text(script, encoding="utf-8")
    for number in range(1, programs + 1):
        (tree.source / f"p{number}.c").write_text("int main(void) { return 0; }\n", "utf-8")
    Project(tree.source, tree.build, tool=bench.tool).set_up()
    ours, peer = bench.measure(
        bench.analyze(tree, "p1.c", sorted(f"p1.case{n}" for n in range(1, cases + 1))),
        Command(["ctest", "--test-dir", tree.build, "--show-only=json-v1"], prints_something),
    )
    yield Row(f"{programs * cases:,} tests against `ctest --show-only=json-v1`", ours, peer)


def ledger(bench: Bench) -> Iterator[Row]:
    tree = bench.small_tree("ledger")
    paths = (write_ledger(bench.scratch / f"ledger-{runs}", runs) for runs in (2000, 20))
    commands = (bench.analyze(tree, "user.c", ["user"], "--history", path) for path in paths)
    long, short = bench.measure(*commands, rounds=9)
    yield Row("`analyze --history` with 2,000 runs of 2,000 tests against 20", long, short, 2, 1)


def literal(bench: Bench) -> Iterator[Row]:
    tree = bench.small_tree("literal", long_literal(20 * 10**6, "data/a.bin"), ["data/a.bin"])
    (cost,) = bench.measure(bench.analyze(tree, "data/a.bin", ["user"], "--ignore", "data/"))
    title = "Peak memory for a string literal of 20 MB, against 300 MB"
    yield Row(title, cost, Cost(0, 300 * MEGABYTE), 1, 1 / 3, of_memory=True)


def named_files(bench: Bench) -> Iterator[Row]:
    commands = []
    for count in (10_000, 1000):
        names = [f"data/case{number}/input.txt" for number in range(count)]
        tree = bench.small_tree(f"named-{count}", list_of_names(names), names)
        commands.append(bench.analyze(tree, "\n".join(names), ["user"], "--ignore", "data/"))
    many, few = bench.measure(*commands)
    yield Row("10,000 changed files that one source names against 1,000", many, few, 12, 10)


def address_space(bench: Bench) -> Iterator[Row]:
    """The least `ulimit -v`, in steps of 5 MB, under which the lone script gives its answer."""
    command = bench.analyze(bench.small_tree("limited"), "user.c", ["user"])
    for size in range(10, 400, 5):
        limit = "sh", "-c", f'ulimit -v {size * 10**6 // 1024} && exec "$@"', "sh"
        done = run(
            *limit, bench.python, bench.tool, *command.argv[2:], stdin=command.stdin, check=False
        )
        if not done.returncode and command.is_right(done.stdout):
            break
    title = "Address space for one line on stdin, against 100 MB"
    yield Row(title, Cost(0, size * MEGABYTE), Cost(0, 100 * MEGABYTE), 1, 0.6, of_memory=True)


def start_up(bench: Bench) -> Iterator[Row]:
    project = Project.copy_of(BASIC, bench.scratch / "fixture", tool=bench.tool)
    project.set_up()
    tree = Tree(project.source_dir, project.build_dir)
    installed = bench.analyze(tree, "include/alpha.hpp", ["AlphaTest"])
    lone = [bench.python, bench.tool, *installed.argv[2:]]
    script, module, bare = bench.measure(
        Command(lone, installed.is_right, installed.stdin),
        installed,
        Command([bench.python, "-c", "pass"], prints([])),
        rounds=9,
    )
    yield Row("The fixture, as a lone script, against a bare interpreter", script, bare)
    yield Row("The fixture, installed, against a bare interpreter", module, bare)


def trace(bench: Bench) -> Iterator[Row]:
    """A longer log only repeats the same tests, so it must give the same snapshot."""
    project, recording = record_suite(bench.scratch / "traced", bench.tool)
    tree, output = Tree(project.source_dir, project.build_dir), bench.scratch / "traced.snapshot"
    argv = bench.product("snapshot", tree, "--recording", recording, "--output", output)
    report = run(*argv).stderr
    if not re.search(r"of (\d+) tests have a pass: \1 observed", report):
        raise Failure(f"not every test was observed\n{report}")
    expected, log, costs = output.read_bytes(), Log(recording / "trace"), []
    sizes = sorted({100, bench.options.trace_size})
    for size in sizes if len(sizes) > 1 else [25, 100]:
        length = log.lengthen(size * 10**6) / 10**6
        (cost,) = bench.measure(Command(argv, lambda _: output.read_bytes() == expected))
        limit = Cost(length / TRACE_MUST, 0)
        costs.append((round(length), cost))
        title = f"A trace of {length:,.0f} MB, at {length / cost.seconds:.1f} MB/s of CPU"
        yield Row(f"{title}, against {TRACE_MUST} MB/s", cost, limit, 1, TRACE_MUST / TRACE_AIM)
    (small, before), (large, after) = costs
    title = f"Peak memory for a trace of {large:,} MB against one of {small:,} MB"
    yield Row(title, after, before, 1.25, 1.1, of_memory=True)


def by_function(bench: Bench, cases: int) -> tuple[list[Cost], list[float]]:
    """The costs of `snapshot`, of `analyze`, and of that against a plain snapshot; and the sizes
    of the objects, the snapshot and the recording."""
    top = bench.scratch / f"functions-{cases}"
    project, recording = record_cases(top, bench.tool, cases)
    tree, fine, plain = Tree(project.source_dir, project.build_dir), top / "fine", top / "plain"
    run(*bench.product("snapshot", tree, "--output", plain))
    argv = bench.product("snapshot", tree, "--recording", recording, "--output", fine)
    costs = bench.measure(Command(argv, prints([])))
    files = list(tree.build.rglob("*.o")), [fine], list(recording.rglob("*"))
    sizes = list(map(megabytes, files))
    changed, tests = change_one_function(project, cases)
    narrow = bench.analyze(tree, changed, tests, "--base", fine)
    wide = bench.analyze(tree, changed, sorted(project.tests()), "--base", plain)
    costs += bench.measure(narrow, wide, rounds=9)
    shutil.rmtree(top)
    return costs, sizes


def functions(bench: Bench) -> Iterator[Row]:
    cases = bench.options.cases
    (snapshot, narrow, wide), (objects, stored, recorded) = by_function(bench, cases)
    title = f"By function, {cases:,} cases in {objects:.0f} MB of objects"
    yield Row(f"{title}: `analyze` against the same with a plain snapshot", narrow, wide, 2, 1.5)
    yield Row("Its `snapshot`, in CPU", snapshot, Cost(15, 0), 1, 0.5)
    yield Row("Its `snapshot`, in memory", snapshot, Cost(0, 500 * MEGABYTE), 1, 0.5, True)
    for name, size, most in ("snapshot", stored, 5), ("recording", recorded, 200):
        yield Row(
            f"The size of its {name}",
            Cost(0, size * MEGABYTE),
            Cost(0, most * MEGABYTE),
            1,
            0.5,
            True,
        )
    (more_snapshot, more_narrow, _), _ = by_function(bench, 10 * cases)
    yield Row("10 times the cases: `snapshot`", more_snapshot, snapshot, 12, 10)
    yield Row("10 times the cases: `analyze`", more_narrow, narrow, 12, 10)


def real(bench: Bench) -> Iterator[Row]:
    """No answer is known, so it must be a subset, not empty, and the same in each round."""
    for source, build, changed in bench.options.real:
        tree = Tree(Path(source).resolve(), Path(build).resolve())
        first = run(*bench.product("analyze", tree, "--format", "names"), stdin=changed + "\n")
        if not (tests := first.stdout.splitlines()):
            raise Failure(f"{changed} selects no test in {source}; name a path that does")
        name, other = "`ninja -n`", bench.no_op(tree)
        if not (tree.build / "build.ninja").exists():
            name, other = "the plain script", bench.plain_script(tree, changed, prints_something)
        ours, peer = bench.measure(bench.analyze(tree, changed, tests), other, rounds=9)
        yield Row(f"{tree.source.name} ({len(tests)} selected): CPU against {name}", ours, peer)
        ours, peer = bench.parsers(tree)
        yield Row(f"{tree.source.name}: `parse_json` against `json.loads`", ours, peer)


def job(bench: Bench) -> Iterator[Row]:
    """One run of each, in a fresh copy of the project. Every test must pass in both."""
    bench.scratch.chmod(0o755)  # Under root, a test may drop to another user.
    for source, line in bench.options.job:
        name, words = Path(source).resolve().name, shlex.split(line)
        cut = words.index("--") if "--" in words else len(words)
        tool = shlex.join(map(str, [bench.python, bench.tool, "job", "main", *words]))
        plain = [
            shlex.join(["cmake", "-S", ".", "-B", "build", *words[:cut]]),
            "cmake --build build",
            shlex.join(["ctest", "--test-dir", "build", *words[cut + 1 :]]),
        ]
        snapshot = "grep -q diff2test_snapshot build/diff2test-state/snapshot.json"
        costs = []
        for script in (f'sh -c "$({tool})" && {snapshot}', " && ".join(plain)):
            copy = shutil.copytree(source, bench.scratch / name, symlinks=True)
            argv = ["sh", "-c", f'cd "$0" && {script}', str(copy)]
            costs.append(Command(argv, lambda output: "100% tests passed" in output).measure())
            shutil.rmtree(copy)
        yield Row(f"{name}: a cold `main` job against a plain one", costs[0], costs[1], 1.3, 1.1)


ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "ninja-large": ninja_large,
    "ninja-small": ninja_small,
    "deps": deps,
    "make": make,
    "memory": memory,
    "json": parse_json,
    "snapshot": snapshot,
    "scaling": scaling,
    "many-paths": many_paths,
    "explain": explain,
    "many-tests": many_tests,
    "ledger": ledger,
    "literal": literal,
    "named-files": named_files,
    "address-space": address_space,
    "start-up": start_up,
    "trace": trace,
    "functions": functions,
    "real": real,
    "job": job,
}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, sizes, tree = parser.add_argument, ("SMALL", "LARGE"), ("SOURCE", "BUILD", "CHANGED")
    add("--trees", type=Path, metavar="DIR", help="where the generated trees are kept")
    add("--rows", nargs="+", choices=ROWS, metavar="ROW", help=", ".join(ROWS))
    add("--real", nargs=3, action="append", default=[], metavar=tree, help="a built project")
    add("--job", nargs=2, action="append", default=[], metavar=("SOURCE", "OPTIONS"))
    add("--rounds", type=positive, metavar="N", help="default: 3, and 9 for the quick commands")
    add("--units", nargs=2, type=positive, default=[2000, 20000], metavar=sizes)
    add("--tests", type=positive, default=50000, metavar="N", help="for many-tests")
    add("--cases", type=positive, default=1000, metavar="N", help="for functions")
    add("--trace-size", type=positive, default=100, metavar="MB", help="for trace, beside 100")
    add("--tool", type=Path, default=TOOL, metavar="FILE", help="the diff2test.py to measure")
    options = parser.parse_args()
    if "real" in (options.rows or ()) and not options.real:
        parser.error("the row `real` needs --real SOURCE BUILD CHANGED")
    if "job" in (options.rows or ()) and not options.job:
        parser.error("the row `job` needs --job SOURCE OPTIONS")
    return options


def main() -> int:
    options, missed = parse_options(), 0
    with tempfile.TemporaryDirectory(prefix="diff2test-bench-") as scratch:
        bench = Bench(options, Path(scratch).resolve())
        machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
        print(f"Python {platform.python_version()}, {machine}, load {os.getloadavg()[0]:.1f}\n")
        print(HEADER, flush=True)
        for name in dict.fromkeys(options.rows or ROWS):
            for row in ROWS[name](bench):
                print(row, flush=True)
                missed += row.is_missed
    print(f"\nEvery answer was right. Musts missed: {missed}.")
    return 1 if missed else 0


if __name__ == "__main__":
    run_script(main)
