#!/usr/bin/env python3
"""The safety benchmark: break one file at a time and see whether a failing test was skipped.

    python3 ci/mutate.py fixtures/basic --mutants 6 --base --record

Each mutant is built in a temporary copy of SOURCE and the whole suite is run. A test that fails,
passed on the clean tree and was not selected is an escape. A mutant that does not build, or breaks
no test, is unmeasurable and counts for nothing. What to break comes from the compile commands and
the text of the sources, and the truth comes from CTest; diff2test is only asked for its answer.

The faults are in compiled files, in the shell, Python and CMake scripts that tests' commands name,
and in whatever --input names. With --record, the clean build's tests also run under strace, and
each mutant is judged from that recording with no rules at all. --functions adds the flags for
selecting by function, and records those too. Every other fault is then in a constant, a table, a
string, the layout of a struct, an initial value or an override. With --job the stages `main` and
`skip` judge, so a `split` rule counts, and a skipped case that fails is an escape too.

Needs GCC or Clang, and CTest 3.21 or later. Exits 1 on an escape, or with too few mutants.
"""

from __future__ import annotations

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean

from cmake_project import GENERATORS, TOOL, Failure, Project, run_script
from faults import DATA_ROTATION, SOURCE_SUFFIXES, Mutant, draw_mutants, files_below, read
from judging import (
    FUNCTIONS,
    JOB,
    RECORDED,
    WITH,
    WITHOUT,
    Answer,
    Judge,
    Outcome,
    ctest_options,
    failures,
)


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
        return sorted(self.broken - self.answers[mode].caught)

    def share(self, mode: str) -> float:
        return self.answers[mode].share


@dataclass
class Bench:
    """A private copy of a project that holds one mutant at a time."""

    project: Project
    modes: Sequence[str] = (WITHOUT,)
    rules: Path | None = None
    leave_out: str | None = None
    timeout: float = 60
    jobs: int = 1
    baseline: dict[str, Outcome] = field(default_factory=dict)
    _originals: dict[str, str] = field(default_factory=dict)
    _judge: Judge = field(init=False)

    def __post_init__(self) -> None:
        options = ctest_options(self.timeout, self.leave_out, self.jobs)
        self._judge = Judge(self.project, options, self.rules)

    def set_up(self) -> None:
        """Build and test the clean tree, and take the snapshots that the modes need."""
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the mutants crash by design
        options = [*self.project.cmake_options, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        self.project.cmake_options = options
        self.project.by_function = FUNCTIONS in self.modes or JOB in self.modes
        self.project.set_up()
        self.baseline = self._judge.run_tests()
        failing = failures(self.baseline)
        if len(failing) == len(self.baseline):
            raise Failure("no test passes on the clean tree, so no mutant could be measured")
        note = f"; already failing: {', '.join(sorted(failing))}" if failing else ""
        progress(f"{self.project.generator}: {len(self.baseline)} tests{note}")
        if WITH in self.modes:
            self._judge.take_snapshot(WITH)
        for mode in (mode for mode in self.modes if mode in (RECORDED, FUNCTIONS, JOB)):
            progress("\n".join(self._judge.take_snapshot(mode)))

    def plant(self, mutant: Mutant) -> bool:
        """Swap the last mutant for this one in a single rebuild, and say whether it built."""
        source = self.project.source_dir
        texts = dict(self._originals)
        original = texts.get(mutant.path, read(source / mutant.path))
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
        return self._judge.ask(mode, changes, self.baseline, *options)

    def newly_failing(self) -> frozenset[str]:
        failing = failures(self._judge.run_tests())
        return failing.intersection(self.baseline) - failures(self.baseline)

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
        fallback = f" (fallback: {', '.join(answer.reasons)})" if answer.fell_back else ""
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
    in_data = [trial for trial in measured if trial.mutant.kind in DATA_ROTATION]
    not_code = [trial for trial in measured if trial.mutant.kind in ("input", "script")]
    weights = [trial.answers[mode].weight for trial in in_function]
    return {
        "measurable mutants": str(len(measured)),
        "unmeasurable mutants": str(len(trials) - len(measured)),
        "escapes": str(sum(len(trial.escapes(mode)) for trial in measured)),
        "subsets": percent([not trial.answers[mode].fell_back for trial in measured]),
        "tests that failed": percent([len(trial.broken) / trial.tests for trial in measured]),
        "tests selected": percent([trial.share(mode) for trial in measured]),
        "faults in one function": str(len(in_function)),
        "tests selected for those": percent([trial.share(mode) for trial in in_function]),
        "test time for those": percent([weight for weight in weights if weight is not None]),
        "faults in compiled data or bindings": str(len(in_data)),
        "tests selected for them": percent([trial.share(mode) for trial in in_data]),
        "faults in data or scripts": str(len(not_code)),
        "tests selected for these": percent([trial.share(mode) for trial in not_code]),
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
    add("--record", action="store_true", help="judge with a recording and no rules as well")
    add("--functions", action="store_true", help="and with a recording of functions")
    add("--job", action="store_true", help="judge only by the job's stages, with the rules")
    add("--leave-out", metavar="REGEX", help="tests that are neither run nor counted")
    add("--timeout", type=positive, default=60, metavar="SECONDS", help="for a test (default 60)")
    add("-j", dest="jobs", type=positive, default=1, metavar="N", help="tests to run at once")
    add("--tool", type=lambda path: Path(path).resolve(), default=TOOL, help="the selector")
    return parser


def recorded_modes(args: argparse.Namespace) -> list[str]:
    wanted = {RECORDED: args.record, FUNCTIONS: args.functions}
    return [mode for mode in wanted if wanted[mode]]


def parse_arguments() -> argparse.Namespace:
    parser = project_parser(__doc__)
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE", help="a CMake project; it is never written to")
    add("--mutants", type=positive, default=25, metavar="N", help="measurable ones (default 25)")
    add("--seed", type=int, default=1)
    add("--base", action="store_true", help="judge each mutant with a snapshot as well")
    globs = {"--input": "data or scripts to break too", "--spare": "files never to break"}
    for option, meaning in globs.items():
        add(option, action="append", default=[], metavar="GLOB", help=meaning)
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    if not (args.source / "CMakeLists.txt").is_file():
        raise Failure(f"{args.source} has no CMakeLists.txt")
    modes = [JOB] if args.job else [WITHOUT, *([WITH] if args.base else []), *recorded_modes(args)]
    options = [f"-D{define}" for define in args.defines]
    with tempfile.TemporaryDirectory(prefix="mutate-") as scratch:
        Path(scratch).chmod(0o755)  # Under root, a test may drop to another user.
        project = Project.copy_of(args.source, Path(scratch), args.generator, options, args.tool)
        bench = Bench(project, modes, args.rules, args.leave_out, args.timeout, args.jobs)
        bench.set_up()
        mutants = draw_mutants(project, args.seed, args.input, args.spare, project.by_function)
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
