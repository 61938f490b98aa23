#!/usr/bin/env python3
"""The safety benchmark: break one file at a time and see whether a failing test was skipped.

    python3 ci/mutate.py fixtures/basic --mutants 6 --base

Each mutant is built in a temporary copy of SOURCE and the whole suite is run. A test that fails,
passed on the clean tree and was not selected is an escape. A mutant that does not build, or breaks
no test, is unmeasurable and counts for nothing. What to break comes from the compile commands and
the text of the sources, and the truth comes from CTest; diff2test is only asked for its answer.

Needs GCC or Clang, and CTest 3.21 or later. Exits 1 on an escape, or with too few mutants.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import random
import re
import resource
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import mean
from xml.etree import ElementTree

from cmake_project import GENERATORS, TOOL, Failure, Project, run_script

WITHOUT, WITH = "without a snapshot", "with a snapshot"

# Half of the faults are inside one function of a non-test source, as most real edits are.
ROTATION = ("function", "test", "function", "input", "function", "header", "function", "file")
SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
TEMPLATE_SUFFIXES = (".in", ".cmake", ".cmakein")

# Declarations, so that C89 takes them at the top of a function; one line, so that __LINE__ stays;
# volatile, so that the compiler keeps the rest of the function. Every test that gets here fails.
FUNCTION_FAULT = (
    " volatile int mutant = 1;"
    " int mutant_trap __attribute__((unused)) = mutant ? (__builtin_trap(), 0) : 0;"
)
# Stops every program that has this file compiled into it, before main.
FILE_FAULT = """
#ifndef MUTANT_TRAP
#define MUTANT_TRAP
__attribute__((constructor)) static void mutant_trap(void) { __builtin_trap(); }
#endif
"""

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^">\n]+)', re.MULTILINE)
NOT_CODE = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|^[ \t]*\#(?:\\\n|[^\n])*""",
    re.DOTALL | re.MULTILINE,
)
FUNCTION = re.compile(
    r"\b(?!(?:if|for|while|switch|catch|constexpr)\b)(\w+)\s*"
    r"\((?:[^(){};]|\([^(){};]*\))*\)(?:\s|const|noexcept|override)*\{"
)
TEST_PATH = re.compile(r"(?:^|[/_.-])(?:unit)?test(?:s|ing)?[/_.-]", re.IGNORECASE)


@dataclass(frozen=True)
class Mutant:
    """One edit: `text` replaces `length` characters at `offset` of a file in the checkout."""

    kind: str
    path: str
    place: str
    offset: int
    text: str
    length: int = 0

    def applied_to(self, original: str) -> str:
        return original[: self.offset] + self.text + original[self.offset + self.length :]


@dataclass(frozen=True)
class Answer:
    """What diff2test said. `selected` is every known test when it had no catalogue."""

    subset: bool
    selected: frozenset[str]
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Outcome:
    """One test's part in a run of the suite."""

    failed: bool
    seconds: float


@dataclass
class Trial:
    """What came of one mutant. `answers` is empty when it was unmeasurable."""

    mutant: Mutant
    tests: int
    built: bool = True
    broken: frozenset[str] = frozenset()
    flaky: frozenset[str] = frozenset()
    answers: dict[str, Answer] = field(default_factory=dict)

    def escapes(self, mode: str) -> list[str]:
        return sorted(self.broken - self.answers[mode].selected)

    def share(self, mode: str) -> float:
        return len(self.answers[mode].selected) / self.tests


def read(path: Path) -> str:
    """A file's bytes, one character each, so that writing them back changes nothing."""
    return path.read_bytes().decode("latin-1")


def files_below(directory: Path) -> set[Path]:
    return {Path(top, name) for top, _, names in os.walk(directory) for name in names}


def compiled_files(project: Project) -> set[Path]:
    """The compiled sources, and every file that has the name of something that they include."""
    by_name: dict[str, list[Path]] = {}
    for path in files_below(project.source_dir) | files_below(project.build_dir):
        name = path.stem if path.suffix in TEMPLATE_SUFFIXES else path.name
        by_name.setdefault(name, []).append(path)
    commands = json.loads((project.build_dir / "compile_commands.json").read_bytes())
    pending = [Path(entry["directory"], entry["file"]).resolve() for entry in commands]
    found: set[Path] = set()
    while pending:
        path = pending.pop()
        if path not in found and path.is_file():
            found.add(path)
            for included in INCLUDE.findall(read(path)):
                pending += by_name.pop(Path(included).name, [])
    return found


def function_faults(kind: str, path: str, text: str, objects: bytes) -> list[Mutant]:
    """A fault for each function that left its name in an object file, or that a macro names."""
    code = NOT_CODE.sub(lambda match: " " * len(match[0]), text)
    return [
        Mutant(kind, path, f"in {match[1]}()", match.end(), FUNCTION_FAULT)
        for match in FUNCTION.finditer(code)
        if match[1].isupper() or match[1].encode("latin-1") in objects
    ]


def digit_fault(path: str, text: str, offset: int) -> Mutant:
    line = text.count("\n", 0, offset) + 1
    return Mutant("input", path, f"a digit on line {line}", offset, str(int(text[offset]) ^ 1), 1)


def input_faults(path: str, text: str, objects: bytes, rng: random.Random) -> list[Mutant]:
    """One fault for a generator's input or a data file: in a function, or else a wrong digit."""
    if functions := function_faults("input", path, text, objects):
        return [rng.choice(functions)]
    digits = [match.start() for match in re.finditer("[0-9]", text)]
    return [digit_fault(path, text, rng.choice(digits))] if digits else []


def code_faults(path: str, text: str, objects: bytes) -> list[Mutant]:
    if not path.endswith(SOURCE_SUFFIXES):
        return [Mutant("header", path, "the whole file", len(text), FILE_FAULT)]
    if TEST_PATH.search(path):
        return function_faults("test", path, text, objects)
    whole = Mutant("file", path, "the whole file", len(text), FILE_FAULT)
    return [whole, *function_faults("function", path, text, objects)]


def object_names(build_dir: Path) -> bytes:
    """Every word in the object files: a cheap way to pass over code that `#if` left out."""
    words: set[bytes] = set()
    for path in files_below(build_dir):
        if path.suffix == ".o":
            words.update(re.findall(rb"\w+(?=\0)", path.read_bytes()))
    return b" ".join(words)


def draw_mutants(
    project: Project, seed: int, inputs: Sequence[str] = (), spare: Sequence[str] = ()
) -> list[Mutant]:
    """Every possible mutant of a built project, shuffled, with the kinds taking turns."""
    rng = random.Random(seed)
    compiled, objects = compiled_files(project), object_names(project.build_dir)
    found: list[Mutant] = []
    for file in sorted(files_below(project.source_dir)):
        path = file.relative_to(project.source_dir).as_posix()
        if file.is_symlink() or any(fnmatchcase(path, glob) for glob in (".*", *spare)):
            continue
        if any(fnmatchcase(path, glob) for glob in inputs):
            found += input_faults(path, read(file), objects, rng)
        elif file in compiled:
            found += code_faults(path, read(file), objects)
    rng.shuffle(found)
    pools = {kind: [mutant for mutant in found if mutant.kind == kind] for kind in ROTATION}
    turns = (pools[kind].pop() for kind in itertools.cycle(ROTATION) if pools[kind])
    return list(itertools.islice(turns, len(found)))


def run_suite(project: Project, timeout: float, leave_out: str | None) -> dict[str, Outcome]:
    """Run the tests one at a time. One that could not start has failed; a real skip has not."""
    junit = project.build_dir / "suite.xml"
    options = ["--timeout", str(timeout), "-j1", *(["-E", leave_out] if leave_out else [])]
    done = project.ctest(*options, junit=junit)
    try:
        cases = ElementTree.parse(junit).iter("testcase")
    except (OSError, ElementTree.ParseError):
        raise Failure(f"ctest wrote no JUnit report (it needs 3.21)\n{done.stderr}") from None
    outcomes: dict[str, Outcome] = {}
    for case in cases:
        skipped = any(note.get("message", "").startswith("SKIP_") for note in case.iter("skipped"))
        failed = case.get("status") in ("fail", "notrun") and not skipped
        name = case.get("name", "")
        twin = outcomes.get(name, Outcome(False, 0))  # two directories may use one name
        outcomes[name] = Outcome(failed or twin.failed, float(case.get("time", 0)) + twin.seconds)
    return outcomes


def failures(outcomes: dict[str, Outcome]) -> frozenset[str]:
    return frozenset(name for name, outcome in outcomes.items() if outcome.failed)


def ask(project: Project, changes: str, tests: Iterable[str], *options: str | Path) -> Answer:
    """Which of `tests` diff2test selects for a list of changed paths."""
    done = project.diff2test("analyze", "--format", "json", *options, stdin=changes)
    if done.returncode not in (0, 10, 11):
        raise Failure(f"diff2test analyze exited {done.returncode}\n{done.stderr.rstrip()}")
    try:
        verdict = json.loads(done.stdout)
        reasons = tuple(sorted({reason["code"] for reason in verdict["reasons"]}))
        selected = frozenset(tests if done.returncode == 11 else verdict["selected"])
    except (ValueError, KeyError, TypeError):
        raise Failure(f"diff2test analyze printed no verdict: {done.stdout[:200]!r}") from None
    return Answer(done.returncode == 0, selected.intersection(tests), reasons)


@dataclass
class Bench:
    """A private copy of a project that holds one mutant at a time."""

    project: Project
    modes: Sequence[str] = (WITHOUT,)
    rules: Path | None = None
    leave_out: str | None = None
    timeout: float = 60
    baseline: dict[str, Outcome] = field(default_factory=dict)
    _originals: dict[str, str] = field(default_factory=dict)

    @property
    def snapshot(self) -> Path:
        return self.project.build_dir.parent / "base.snapshot"

    def set_up(self) -> None:
        """Build and test the clean tree, and record it if a snapshot is wanted."""
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the mutants crash by design
        options = [*self.project.cmake_options, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        self.project.cmake_options = options
        self.project.set_up()
        self.baseline = self.run_tests()
        failing = failures(self.baseline)
        if len(failing) == len(self.baseline):
            raise Failure("no test passes on the clean tree, so no mutant could be measured")
        note = f"; already failing: {', '.join(sorted(failing))}" if failing else ""
        progress(f"{self.project.generator}: {len(self.baseline)} tests{note}")
        if WITH in self.modes:
            self.project.diff2test("snapshot", "--output", self.snapshot, check=True)

    def run_tests(self) -> dict[str, Outcome]:
        """Run the suite, then remove its litter: a crashed test's files could fail the next run."""
        trees = (self.project.source_dir, self.project.build_dir)
        before = [files_below(tree) for tree in trees]
        outcomes = run_suite(self.project, self.timeout, self.leave_out)
        for tree, known in zip(trees, before):
            for path in files_below(tree) - known:
                path.unlink()
        return outcomes

    def plant(self, mutant: Mutant) -> bool:
        """Swap the last mutant for this one in a single rebuild, and say whether it built."""
        source = self.project.source_dir
        texts = dict(self._originals)
        original = texts.get(mutant.path) or read(source / mutant.path)
        texts[mutant.path] = mutant.applied_to(original)
        self._originals = {mutant.path: original}
        names = {Path(path).name for path in texts}
        if any(path.name in names for path in files_below(self.project.build_dir)):
            time.sleep(1.1)  # file(COPY) compares and copies times in whole seconds
        for path, text in texts.items():
            (source / path).write_bytes(text.encode("latin-1"))
        try:
            if not all(path.endswith(SOURCE_SUFFIXES) for path in texts):
                self.project.configure()  # as CI would: CMake may read or copy the file
            self.project.build()
            self.project.export_catalogue()
        except Failure:
            return False
        return True

    def restore(self) -> None:
        """Take the last mutant out, and rebuild."""
        for path in list(self._originals):
            if not self.plant(Mutant("none", path, "", 0, "")):
                raise Failure(f"the clean tree no longer builds after a mutant of {path}")

    def ask(self, mode: str, changes: str, *options: str | Path) -> Answer:
        options += ("--rules", self.rules) if self.rules else ()
        options += ("--base", self.snapshot) if mode == WITH else ()
        return ask(self.project, changes, self.baseline, *options)

    def newly_failing(self) -> frozenset[str]:
        return failures(self.run_tests()).intersection(self.baseline) - failures(self.baseline)

    def judge(self, mutant: Mutant) -> Trial:
        """Build one mutant, run the suite, and hold diff2test's answers against the failures."""
        trial = Trial(mutant, len(self.baseline), built=self.plant(mutant))
        if trial.built:
            trial.broken = self.newly_failing()
        if trial.broken:
            trial.answers = {mode: self.ask(mode, f"{mutant.path}\n") for mode in self.modes}
        if any(trial.escapes(mode) for mode in trial.answers):
            # A busy machine can time a test out, so an escape has to fail twice.
            trial.flaky = trial.broken - self.newly_failing()
            trial.broken -= trial.flaky
            trial.answers = trial.answers if trial.broken else {}
        return trial

    def trials(self, mutants: Sequence[Mutant], wanted: int) -> Iterator[Trial]:
        """Judge mutants until `wanted` were measurable, or ten times as many were tried."""
        measured = 0
        for mutant in mutants[: 10 * wanted]:
            trial = self.judge(mutant)
            measured += bool(trial.answers)
            progress(f"[{measured}/{wanted}] {describe(trial)}")
            yield trial
            if measured == wanted:
                return


def progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def describe(trial: Trial) -> str:
    parts = [f"{len(trial.broken)} of {trial.tests} tests fail"]
    if not trial.answers:
        parts = ["unmeasurable, " + ("no test fails" if trial.built else "does not build")]
    for mode, answer in trial.answers.items():
        fallback = "" if answer.subset else f" (fallback: {', '.join(answer.reasons)})"
        parts.append(f"{len(answer.selected)} selected {mode}{fallback}")
    if trial.flaky:
        parts.append(f"passed on a second run: {', '.join(sorted(trial.flaky))}")
    return f"{trial.mutant.path}, {trial.mutant.place}: {'; '.join(parts)}"


def escape_lines(trials: Sequence[Trial]) -> list[str]:
    return [
        f"ESCAPE {mode}: {trial.mutant.path}, {trial.mutant.place}: {', '.join(names)}"
        for trial in trials
        for mode in trial.answers
        if (names := trial.escapes(mode))
    ]


def percent(shares: Sequence[float]) -> str:
    return f"{mean(shares):.0%}" if shares else "n/a"


def figures(trials: Sequence[Trial], mode: str) -> dict[str, str]:
    """The results in one mode. The shares are over the measurable mutants only."""
    measured = [trial for trial in trials if mode in trial.answers]
    in_function = [trial for trial in measured if trial.mutant.kind == "function"]
    return {
        "measurable mutants": str(len(measured)),
        "unmeasurable mutants": str(len(trials) - len(measured)),
        "escapes": str(sum(len(trial.escapes(mode)) for trial in measured)),
        "subsets": percent([trial.answers[mode].subset for trial in measured]),
        "tests that failed": percent([len(trial.broken) / trial.tests for trial in measured]),
        "tests selected": percent([trial.share(mode) for trial in measured]),
        "faults in one function": str(len(in_function)),
        "tests selected for those": percent([trial.share(mode) for trial in in_function]),
    }


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """A table whose first `labels` columns are text, and the rest figures."""
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def side_by_side(columns: dict[str, dict[str, str]]) -> list[list[str]]:
    """A row for each figure, with its value in each column."""
    names = next(iter(columns.values()))
    return [[name, *(column[name] for column in columns.values())] for name in names]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def project_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser with the options for building and testing someone's project."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--generator", type=lambda name: GENERATORS.get(name, name), help="make or ninja")
    add("-D", dest="defines", action="append", default=[], metavar="NAME=VALUE", help="for CMake")
    add("--rules", type=lambda path: Path(path).resolve(), metavar="FILE", help="a rules file")
    add("--leave-out", metavar="REGEX", help="tests that are neither run nor counted")
    add("--timeout", type=positive, default=60, metavar="SECONDS", help="for a test (default 60)")
    add("--tool", type=lambda path: Path(path).resolve(), default=TOOL, help="the selector")
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = project_parser(__doc__)
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE", help="a CMake project; it is never written to")
    add("--mutants", type=positive, default=25, metavar="N", help="measurable ones (default 25)")
    add("--seed", type=int, default=1)
    add("--base", action="store_true", help="judge each mutant with a snapshot as well")
    globs = {"--input": "generator inputs or data to break too", "--spare": "files never to break"}
    for option, meaning in globs.items():
        add(option, action="append", default=[], metavar="GLOB", help=meaning)
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    if not (args.source / "CMakeLists.txt").is_file():
        raise Failure(f"{args.source} has no CMakeLists.txt")
    modes = (WITHOUT, WITH) if args.base else (WITHOUT,)
    options = [f"-D{define}" for define in args.defines]
    with tempfile.TemporaryDirectory(prefix="mutate-") as scratch:
        project = Project.copy_of(args.source, Path(scratch), args.generator, options, args.tool)
        bench = Bench(project, modes, args.rules, args.leave_out, args.timeout)
        bench.set_up()
        mutants = draw_mutants(project, args.seed, args.input, args.spare)
        trials = list(bench.trials(mutants, args.mutants))
    columns = {mode: figures(trials, mode) for mode in modes}
    problems = escape_lines(trials)
    measured = sum(bool(trial.answers) for trial in trials)
    if measured < args.mutants:
        problems.append(f"TOO FEW: {measured} measurable mutants of the {args.mutants} wanted")
    print(markdown_table(["", *modes], side_by_side(columns)), *problems, sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    run_script(main)
